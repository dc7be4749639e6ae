import type { UsageCounts } from "../format.ts";
import { count, type JsonObject, object, objects } from "../json.ts";

/** A step's summary holds each pass, and must stay small. */
const MAX_PASSES = 16;

const countsOf = (usage: JsonObject): UsageCounts => ({
  input: count(usage.input_tokens),
  cacheReadApart: count(usage.cache_read_input_tokens),
  cacheWriteApart: count(usage.cache_creation_input_tokens),
  cacheWriteForHour: count(object(usage.cache_creation).ephemeral_1h_input_tokens),
  completion: count(usage.output_tokens),
  reasoning: count(object(usage.output_tokens_details).thinking_tokens),
});

export function readUsage(usage: JsonObject): UsageCounts {
  // The iterations of type `message` are the call itself, and are in its own counts.
  const passes = objects(usage.iterations).filter((pass) => pass.type !== "message");
  return { ...countsOf(usage), passes: passes.length > 0 ? passes.slice(0, MAX_PASSES).map(countsOf) : undefined };
}
