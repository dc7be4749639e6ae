import { fetchThrough } from "./through.ts";
import type { Trace } from "./types.ts";

interface GatewayBody {
  headers?: Record<string, unknown>;
  providerOptions?: { gateway?: { byok?: unknown } };
}

const SECRET_HEADER = /auth|key|token|secret|cookie/i;
const WITHHELD = "[withheld]";

/** The gateway's body repeats the call's own headers, and can carry the user's keys for other providers. */
function withoutCredentials(text: string): string {
  const body = JSON.parse(text) as GatewayBody;
  const { headers, providerOptions } = body;
  const secrets = Object.keys(headers ?? {}).filter((name) => SECRET_HEADER.test(name));
  for (const name of secrets) headers![name] = WITHHELD;
  if (providerOptions?.gateway?.byok) providerOptions.gateway.byok = WITHHELD;
  else if (secrets.length === 0) return text;
  return JSON.stringify(body);
}

/** The call as it is recorded, if it is one to a language model. Headers are not stored, so the URL names the model. */
function asRecorded(input: Parameters<typeof fetch>[0], init?: RequestInit): [URL, RequestInit] | undefined {
  try {
    const model = new Headers(init?.headers).get("ai-language-model-id");
    if (!model || typeof init?.body !== "string") return undefined;
    const url = new URL(input as string | URL);
    url.pathname += `/${encodeURIComponent(model)}`;
    return [url, { ...init, body: withoutCredentials(init.body) }];
  } catch {
    return undefined;
  }
}

/**
 * A `fetch` for Vercel's AI Gateway that records each call with its model's id. It sends through `inner`.
 *
 * @example
 * const gateway = createGateway({ fetch: gatewayFetch(trace) });
 * await generateText({ model: gateway("openai/gpt-5"), prompt });
 */
export function gatewayFetch(trace: Trace, inner: typeof fetch = (input, init) => fetch(input, init)): typeof fetch {
  return (input, init) => {
    const recorded = asRecorded(input, init);
    return recorded
      ? fetchThrough(trace, () => inner(input, init))(...recorded)
      : fetchThrough(trace, inner)(input, init);
  };
}
