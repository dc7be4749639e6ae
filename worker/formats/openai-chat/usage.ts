import type { UsageCounts } from "../format.ts";
import { amount, count, type JsonObject, object, oneOf } from "../json.ts";
import { TIERS } from "../types.ts";

const XAI_TICKS_IN_DOLLAR = 1e10;

function statedCost(usage: JsonObject): number | undefined {
  const ticks = amount(usage.cost_in_usd_ticks);
  if (ticks) return ticks / XAI_TICKS_IN_DOLLAR;
  // Perplexity divides the cost into parts.
  const cost = amount(object(usage.cost).total_cost ?? usage.cost);
  if (usage.is_byok !== true) return cost;
  // With the caller's own key, a gateway's `cost` is only its fee, and the provider bills the rest.
  const upstream = amount(object(usage.cost_details).upstream_inference_cost);
  return upstream && upstream + (cost ?? 0);
}

export function readUsage(usage: JsonObject, body: JsonObject): UsageCounts {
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
    tier: oneOf(TIERS, body.service_tier),
    statedCost: statedCost(usage),
  };
}
