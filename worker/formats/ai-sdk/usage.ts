import type { UsageCounts } from "../format.ts";
import { amount, count, isObject, type JsonObject, object, oneOf } from "../json.ts";
import { TIERS } from "../types.ts";
import { vendorField } from "./blocks.ts";

/** Up to version 5, each count is a number at the top level. */
const flatCounts = (usage: JsonObject): UsageCounts => ({
  input: count(usage.inputTokens),
  completion: count(usage.outputTokens),
  total: count(usage.totalTokens),
  cacheReadFallback: count(usage.cachedInputTokens),
  reasoning: count(usage.reasoningTokens),
});

function tokenCounts(usage: JsonObject): UsageCounts {
  const input = usage.inputTokens;
  if (input === undefined) return {};
  if (!isObject(input)) return flatCounts(usage);
  const output = object(usage.outputTokens);
  return {
    prompt: count(input.total),
    completion: count(output.total),
    cacheRead: count(input.cacheRead),
    cacheWrite: count(input.cacheWrite),
    // Only the vendor's own usage, which the gateway passes on, says how long an entry is kept.
    cacheWriteForHour: count(object(object(usage.raw).cache_creation).ephemeral_1h_input_tokens),
    reasoning: count(output.reasoning),
  };
}

export const readUsage = (usage: JsonObject, body: JsonObject): UsageCounts => ({
  ...tokenCounts(usage),
  tier: oneOf(TIERS, vendorField(body, "serviceTier")),
  statedCost: amount(object(object(body.providerMetadata).gateway).cost),
});
