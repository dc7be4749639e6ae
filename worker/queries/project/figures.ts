// A group's figures, as results show them.
import * as z from "zod";
import type { Group } from "../../store/statistics.ts";
import { isoTime } from "../../time.ts";
import { amount, count, dollars, omissionFields, rounded, serviceText } from "../support/results.ts";
import { feedbackTotalsSchema, shownFeedback } from "../traces/feedback-items.ts";

export const figuresSchema = z.object({
  traces: count,
  steps: count,
  total_tokens: amount,
  cost_usd: amount,
  ...omissionFields,
  traces_with_findings: count,
  failed_calls: count,
  cache_hit_rate: count.optional(),
  mean_latency_ms: count.optional(),
  max_latency_ms: count.optional(),
  feedback: feedbackTotalsSchema.optional(),
  first_seen: serviceText,
  last_seen: serviceText,
});
export type ShownFigures = z.output<typeof figuresSchema>;

export function figuresOf(group: Group): ShownFigures {
  return {
    traces: group.traces,
    steps: group.steps,
    total_tokens: group.tokens,
    cost_usd: dollars(group.cost),
    steps_without_usage: group.steps_without_usage || undefined,
    steps_without_cost: group.steps_without_cost || undefined,
    traces_with_findings: group.traces_with_findings,
    failed_calls: group.failed_steps,
    cache_hit_rate: group.cache_sent > 0 ? rounded(group.cache_read / group.cache_sent) : undefined,
    mean_latency_ms: group.timed_steps > 0 ? Math.round(group.latency_sum / group.timed_steps) : undefined,
    max_latency_ms: group.latency_max ?? undefined,
    feedback: shownFeedback(group),
    first_seen: isoTime(group.first_at),
    last_seen: isoTime(group.last_at),
  };
}

export const PARTIAL_TOTALS =
  "Some totals are lower bounds: they leave out steps that have no usage or no known price.";

export const hasPartialTotals = (groups: Group[]): boolean => groups.some((group) => group.steps_without_cost > 0);
