// How a break of the prompt cache is shown in a result.
import * as z from "zod";
import { type CacheVerdict, CHANGE_HOWS, CHANGE_KINDS, MISSES, REPORTS } from "../../analysis/cache/types.ts";
import { describeChange, describeMiss } from "../../analysis/cache/wording.ts";
import type { StepSummary } from "../../analysis/summary/step-summary.ts";
import { sumKnown } from "../../analysis/tokens/sums.ts";
import { STATED_MISSES } from "../../formats/types.ts";
import type { Renderings } from "../paging/renderings.ts";
import { amount, capturedText, count, countBeyond, dollars, serviceText } from "../support/results.ts";

const causeSchema = z.object({
  kind: z.enum([...CHANGE_KINDS, "expired"]),
  change: z.enum(CHANGE_HOWS).optional(),
  detail: serviceText,
  path: serviceText.optional().describe("For removed content, in the earlier request."),
  offset: count.optional(),
  before: capturedText.optional(),
  after: capturedText.optional(),
});

export const rebilledFields = {
  rebilled_tokens: count,
  rebilled_cost_usd: amount,
  steps_without_cost: count.optional(),
};

export const providerReason = z.enum(STATED_MISSES).optional();

export const breakSchema = z.object({
  step_index: count,
  step_id: serviceText,
  compared_with_step: count,
  agent_name: serviceText.optional(),
  causes: z.array(causeSchema),
  more_causes: count.optional(),
  stable_tokens: count,
  ...rebilledFields,
  reported_cached_tokens: amount,
  provider_report: z.enum(REPORTS),
  provider_reason: providerReason,
  harmless_because: z.enum(MISSES).optional(),
});

/** A step whose prefix was compared with an earlier one's. */
export interface Judged {
  index: number;
  step: StepSummary;
  cache: CacheVerdict;
}

export const rebilledIn = (steps: Judged[]): z.output<z.ZodObject<typeof rebilledFields>> => ({
  rebilled_tokens: sumKnown(steps.map(({ cache }) => cache.rebilled)) ?? 0,
  rebilled_cost_usd: steps.some(({ cache }) => cache.rebilled > 0)
    ? dollars(sumKnown(steps.map(({ cache }) => cache.cost)))
    : 0,
  steps_without_cost: steps.filter(({ cache }) => cache.rebilled > 0 && cache.cost == null).length || undefined,
});

export function breakRenderings(judged: Judged): Renderings<z.output<typeof breakSchema>> {
  const { index, step, cache } = judged;
  const causes: z.output<typeof causeSchema>[] = [
    ...(cache.miss === "expired" ? [{ kind: cache.miss, detail: describeMiss(cache.miss, cache) }] : []),
    ...cache.changes.map((change) => {
      const { kind, how, path, offset, before, after } = change;
      return { kind, change: how, detail: `${describeChange(change)}.`, path, offset, before, after };
    }),
  ];
  return [causes.length, 1].map((most) => () => ({
    step_index: index,
    step_id: step.id,
    compared_with_step: cache.from,
    agent_name: step.agent,
    causes: causes.slice(0, most),
    more_causes: countBeyond(causes.length + (cache.more ?? 0), most),
    stable_tokens: cache.stable,
    ...rebilledIn([judged]),
    reported_cached_tokens: step.usage.cacheRead,
    provider_report: cache.report,
    provider_reason: cache.statedMiss,
    harmless_because: cache.miss === "expired" ? undefined : cache.miss,
  }));
}

export const isBreak = ({ cache }: Judged): boolean => cache.changes.length > 0 || cache.miss === "expired";
