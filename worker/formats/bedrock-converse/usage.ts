import type { UsageCounts } from "../format.ts";
import { count, isObject, type JsonObject, objects } from "../json.ts";

export function readUsage(usage: JsonObject): UsageCounts {
  // The AI SDK has the same field, with an object in it.
  if (usage.inputTokens === undefined || isObject(usage.inputTokens)) return {};
  return {
    input: count(usage.inputTokens),
    cacheReadApart: count(usage.cacheReadInputTokens ?? usage.cacheReadInputTokenCount),
    cacheWriteApart: count(usage.cacheWriteInputTokens ?? usage.cacheWriteInputTokenCount),
    cacheWriteForHour: count(objects(usage.cacheDetails).find(({ ttl }) => ttl === "1h")?.inputTokens),
    completion: count(usage.outputTokens),
    total: count(usage.totalTokens),
  };
}
