import type { UsageCounts } from "../format.ts";
import { count, type JsonObject, object } from "../json.ts";

export function readUsage(usage: JsonObject): UsageCounts {
  const input = object(usage.prompt_tokens_details);
  const output = object(usage.completion_tokens_details);
  return {
    prompt: count(usage.prompt_tokens),
    completion: count(usage.completion_tokens),
    total: count(usage.total_tokens),
    cacheRead: count(input.cached_tokens),
    cacheReadFallback: count(usage.prompt_cache_hit_tokens ?? usage.cached_tokens),
    cacheWrite: count(input.cache_write_tokens),
    reasoning: count(output.reasoning_tokens ?? output.thinking_tokens),
  };
}
