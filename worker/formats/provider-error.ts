import { array, asText, isObject, object, string } from "./json.ts";
import type { ProviderError } from "./types.ts";

/** Each provider words it differently. Rate limits speak of tokens too, and must not match. */
const OVERFLOW = new RegExp(
  [
    "context[_ ](length|window|size)[_ ](is |limit )?exceeded",
    "max(imum)? (context|prompt) length",
    "exceed\\w* (the |this |model's |available |maximum ){0,4}context (window|limit|length|size)",
    "(prompt|input) (is )?too (long|large)",
    "exceeds the maximum number of tokens",
    "input tokens exceed",
    "reduce the length of the (messages|prompt)",
  ].join("|"),
  "i",
);

/** The error in a response: its `error` field, or the whole body if the status says that the call failed. */
export function readError(body: unknown, status: number | undefined): ProviderError | undefined {
  // Gemini's compatible endpoint wraps its error in an array.
  const outer = object(array(body)[0] ?? body);
  if (!outer.error && (status ?? 200) < 400) return undefined;
  // Cloudflare's REST API has a list of them.
  const error = outer.error || array(outer.errors)[0] || outer;
  const fields = object(error);
  const message =
    string(fields.message ?? fields.Message ?? fields.detail) ?? asText(isObject(error) && !outer.error ? body : error);
  const code = string(fields.code) ?? string(fields.type) ?? string(fields.status);
  // OpenRouter passes the provider's own words on under metadata.raw.
  const upstream = asText(object(fields.metadata).raw).slice(0, 2000) || undefined;
  const words = `${code} ${message.slice(0, 2000)} ${upstream ?? ""}`;
  return { message, code, param: string(fields.param), upstream, overflow: status !== 429 && OVERFLOW.test(words) };
}
