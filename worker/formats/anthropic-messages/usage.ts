import type { UsageCounts } from "../format.ts";
import { count, type JsonObject, object, objects, oneOf, string, sumOf } from "../json.ts";
import { TIERS } from "../types.ts";

/** A step's summary holds each pass, and must stay small. */
const MAX_PASSES = 16;
const MAX_MODEL_LENGTH = 100;

const countsOf = (usage: JsonObject): UsageCounts => ({
  input: count(usage.input_tokens),
  cacheReadApart: count(usage.cache_read_input_tokens),
  cacheWriteApart: count(usage.cache_creation_input_tokens),
  cacheWriteForHour: count(object(usage.cache_creation).ephemeral_1h_input_tokens),
  completion: count(usage.output_tokens),
  reasoning: count(object(usage.output_tokens_details).thinking_tokens),
});

function passesOf(iterations: JsonObject[]): UsageCounts[] | undefined {
  if (iterations.length === 0) return undefined;
  return iterations
    .slice(0, MAX_PASSES)
    .map((pass) => ({ ...countsOf(pass), model: string(pass.model)?.slice(0, MAX_MODEL_LENGTH) }));
}

function readIterations(usage: JsonObject): UsageCounts {
  const iterations = objects(usage.iterations);
  const ofType = (...types: unknown[]): JsonObject[] => iterations.filter(({ type }) => types.includes(type));
  const turns = ofType("message", "fallback_message");
  const advice = ofType("advisor_message");
  // A compaction is never in the totals. For an advisor's passes that is not documented, so the totals have to show it.
  const isAdviceInTotals = (count(usage.output_tokens) ?? 0) >= sumOf([...turns, ...advice], "output_tokens");
  const inputOf = (turn: JsonObject): number =>
    sumOf([turn], "input_tokens") +
    sumOf([turn], "cache_read_input_tokens") +
    sumOf([turn], "cache_creation_input_tokens");
  const lastTurn = turns.at(-1);
  return {
    passes: passesOf([...ofType("compaction"), ...(isAdviceInTotals ? [] : advice)]),
    delegated: isAdviceInTotals ? passesOf(advice) : undefined,
    contextSize: lastTurn && turns.length + advice.length > 1 ? inputOf(lastTurn) : undefined,
  };
}

export const readUsage = (usage: JsonObject): UsageCounts => ({
  ...countsOf(usage),
  ...readIterations(usage),
  tier: oneOf(TIERS, usage.speed) ?? oneOf(TIERS, usage.service_tier),
  searches: count(object(usage.server_tool_use).web_search_requests),
});
