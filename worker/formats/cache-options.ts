// The caching parameters that gateways accept in more than one format.
import { canonicalJson, type JsonObject, object, string } from "./json.ts";
import type { CacheOptions } from "./types.ts";

/** OpenAI's parameters that are part of what is cached. They also serve the formats that state none of their own. */
export const commonCacheSettings = (body: JsonObject): JsonObject => ({
  prompt_cache_key: body.prompt_cache_key,
  response_format: body.response_format,
  "text.format": object(body.text).format,
  "text.verbosity": object(body.text).verbosity,
  "reasoning.effort": object(body.reasoning).effort,
  reasoning_effort: body.reasoning_effort,
});

/** `settings` are those that the request's format has picked from `body`. */
export function readCacheOptions(body: JsonObject, settings: JsonObject): CacheOptions {
  return {
    marksEnd: Boolean(body.cache_control),
    ttl: string(object(body.cache_control ?? body.prompt_cache_options).ttl ?? body.prompt_cache_retention),
    onlyAtMarkers: object(body.prompt_cache_options).mode === "explicit" || undefined,
    settings: Object.fromEntries(Object.entries(settings).map(([path, value]) => [path, canonicalJson(value)])),
  };
}
