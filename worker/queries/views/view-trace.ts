// What the viewer shows of a trace beside get_trace: its findings by harm, and its context over time.
import * as z from "zod";
import { byHarm, type Finding, marksSteps } from "../../analysis/findings/finding.ts";
import { findingsOf } from "../../analysis/findings/fold.ts";
import { estimatedInput, type StepSummary } from "../../analysis/summary/step-summary.ts";
import type { TraceAnalysis } from "../../analysis/summary/trace-summary.ts";
import { attribute } from "../../analysis/tokens/attribution.ts";
import { currentAnalysis } from "../../jobs/update-analysis.ts";
import { blindSpots, findingForms, findingSchema } from "../findings/finding-items.ts";
import { traceId } from "../support/arguments.ts";
import { defineView } from "../support/define-query.ts";
import { Locator } from "../support/locate.ts";
import { count, own, wordsSchema } from "../support/results.ts";

const LISTED_FINDINGS = 100;
const MOST_COLUMNS = 120;

/** A step's input tokens by label. */
export const sharesSchema = z.array(z.object({ label: own, tokens: count }));

export const sharesOf = (step: StepSummary): z.output<typeof sharesSchema> =>
  attribute([step], "label")
    .map(({ key, prompt, unreported }) => ({ label: key, tokens: prompt ?? unreported ?? 0 }))
    .filter(({ tokens }) => tokens > 0);

/** The findings that each step shows, the most harmful first. An unused tool belongs to no step. */
export function findingsByStep(analysis: TraceAnalysis): Map<number, Finding[]> {
  const byStep = new Map<number, Finding[]>();
  for (const finding of byHarm(findingsOf(analysis)).filter(marksSteps))
    for (const at of finding.steps) byStep.set(at, [...(byStep.get(at) ?? []), finding]);
  return byStep;
}

const traceViewSchema = z.object({
  is_pending: z.boolean(),
  analysed_steps: count,
  cause_count: count,
  finding_count: count,
  findings: z.array(findingSchema),
  not_checked: z.array(wordsSchema),
  steps_per_column: count,
  /** Each is the largest of its steps. */
  columns: z.array(z.object({ step_index: count, step_id: own, window: count.optional(), shares: sharesSchema })),
});
export type TraceView = z.output<typeof traceViewSchema>;

const sizeOf = (step: StepSummary): number => step.usage.prompt ?? estimatedInput(step);

export const viewTraceQuery = defineView({
  input: z.object({ trace_id: traceId }),
  output: traceViewSchema,

  redacted: (args) => args,

  async run(context, args) {
    const trace = await new Locator(context).trace(args.trace_id);
    const analysis = await currentAnalysis(context.store, trace, context.budget);
    const { summaries, pending } = analysis;
    const findings = byHarm(findingsOf(analysis));
    const width = Math.ceil(summaries.length / MOST_COLUMNS);
    const groups = Map.groupBy(summaries.keys(), (at) => Math.floor(at / width));
    return {
      is_pending: pending,
      analysed_steps: summaries.filter(({ unparsed }) => unparsed === undefined).length,
      cause_count: findings.filter(({ severity }) => severity !== "info").length,
      finding_count: findings.length,
      findings: findings.slice(0, LISTED_FINDINGS).map((finding) => findingForms(finding, summaries)[0]!()),
      not_checked: blindSpots(analysis),
      steps_per_column: width,
      columns: [...groups.values()].map((group) => {
        const step_index = group.reduce((a, b) => (sizeOf(summaries[b]!) > sizeOf(summaries[a]!) ? b : a));
        const step = summaries[step_index]!;
        return { step_index, step_id: step.id, window: step.window, shares: sharesOf(step) };
      }),
    };
  },
});
