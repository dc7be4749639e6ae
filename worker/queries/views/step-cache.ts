// What a step's page says of the prompt cache.
import * as z from "zod";
import { describeMiss } from "../../analysis/cache/wording.ts";
import { hasFailed } from "../../analysis/summary/step-state.ts";
import type { StepSummary } from "../../analysis/summary/step-summary.ts";
import { breakRenderings, breakSchema, isBreak } from "../cost/cache-breaks.ts";
import { fullest } from "../paging/renderings.ts";
import { count, serviceText } from "../support/results.ts";

export const cacheViewSchema = z
  .object({ compared_with_step: count, miss: serviceText, break: breakSchema, unjudged: serviceText })
  .partial();

function whyUnjudged(step: StepSummary): string {
  if (step.unparsed !== undefined) return "Not judged: this step is not analysed.";
  if (step.hasHeldContext) return "Not judged: the provider holds part of this context.";
  if (hasFailed(step)) return "Not judged: the call failed.";
  return "No earlier call that succeeded shares a prefix with this one.";
}

export function cacheViewOf(step: StepSummary, index: number, isSideCall: boolean): z.output<typeof cacheViewSchema> {
  const { cache } = step;
  if (isSideCall) return { unjudged: "Not judged: this is a side call, which no step goes on from." };
  if (!cache) return { unjudged: whyUnjudged(step) };
  const judged = { index, step, cache };
  return {
    compared_with_step: cache.from,
    miss: cache.miss && cache.miss !== "expired" ? describeMiss(cache.miss, cache) : undefined,
    break: isBreak(judged) ? fullest(breakRenderings(judged)) : undefined,
  };
}
