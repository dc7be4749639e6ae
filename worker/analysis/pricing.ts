import { calcPrice, findProvider } from "@pydantic/genai-prices";
import type { Usage } from "../formats/types.ts";

export interface Price {
  /** In US dollars. Absent if the model has no known price, or the call reported no usage. */
  cost?: { input: number; output: number };
  /** The model's context window, in tokens. */
  window?: number;
}

/** The vendor behind a URL, or else its host. */
export function providerOf(url: string | undefined): string | undefined {
  if (url === undefined) return undefined;
  return findProvider({ providerApiUrl: url })?.id ?? URL.parse(url)?.host;
}

/** Some providers leave reasoning out of the completion count, but not out of the total. */
export const outputTokens = ({ prompt, completion, total }: Usage): number | null =>
  completion === null ? null : Math.max(completion, prompt === null || total === null ? 0 : total - prompt);

/** List prices on the day of the call, from the first of `models` that has one. */
export function priceOf(
  usage: Usage,
  models: (string | null | undefined)[],
  url: string | undefined,
  at: number,
): Price {
  const input = usage.prompt ?? 0;
  const cacheRead = Math.min(usage.cacheRead ?? 0, input);
  const tokens = {
    input_tokens: input,
    cache_read_tokens: cacheRead,
    cache_write_tokens: Math.min(usage.cacheWrite ?? 0, input - cacheRead),
    output_tokens: outputTokens(usage) ?? 0,
  };
  for (const providerApiUrl of new Set([url, undefined])) {
    for (const model of models) {
      const price = model && calcPrice(tokens, model, { providerApiUrl, timestamp: new Date(at) });
      if (!price) continue;
      const cost = usage.prompt === null ? undefined : { input: price.input_price, output: price.output_price };
      for (const pass of usage.extra ?? []) {
        const more = priceOf(pass, [model], providerApiUrl, at).cost;
        if (cost && more) [cost.input, cost.output] = [cost.input + more.input, cost.output + more.output];
      }
      return { cost, window: price.model.context_window };
    }
  }
  return {};
}
