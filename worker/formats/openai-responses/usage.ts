import type { UsageCounts } from "../format.ts";
import { count, type JsonObject, object, objects } from "../json.ts";

/** Opening a page, or looking within one, is free. */
const isSearch = ({ type, action }: JsonObject): boolean =>
  type === "web_search_call" && (object(action).type ?? "search") === "search";

export function readUsage(usage: JsonObject, body: JsonObject): UsageCounts {
  const input = object(usage.input_tokens_details);
  return {
    // Anthropic has a field of this name too, and gives its cached tokens apart. Here they are included.
    input: count(usage.input_tokens),
    completion: count(usage.output_tokens),
    total: count(usage.total_tokens),
    cacheRead: count(input.cached_tokens),
    cacheWrite: count(input.cache_write_tokens),
    reasoning: count(object(usage.output_tokens_details).reasoning_tokens),
    searches: objects(body.output).filter(isSearch).length || undefined,
  };
}
