// What the viewer shows of a trace beside get_trace: its findings by harm, and its context over time.
import * as z from "zod";
import { attribute } from "../../analysis/tokens/attribution.ts";
import { byHarm, type Finding, findingsOf } from "../../analysis/findings/fold.ts";
import { estimatedInput, type StepSummary } from "../../analysis/summary/step-summary.ts";
import { analysisOf } from "../../jobs/update-analysis.ts";
import { traceId } from "../support/arguments.ts";
import { blindSpots, findingForms, findingSchema } from "../findings/finding-items.ts";
import { Locator } from "../support/locate.ts";
import { defineView } from "../support/query.ts";
import { count, own } from "../support/results.ts";

const LISTED_FINDINGS = 100;
const MOST_COLUMNS = 120;

/** A step's input tokens by label. */
export const sharesSchema = z.array(z.object({ label: own, tokens: count }));

export const sharesOf = (step: StepSummary): z.output<typeof sharesSchema> =>
  attribute([step], "label")
    .map(({ key, prompt, unreported }) => ({ label: key, tokens: prompt ?? unreported ?? 0 }))
    .filter(({ tokens }) => tokens > 0);

/** The findings that each step shows, the most harmful first. An unused tool belongs to no step. */
export function findingsByStep(summaries: StepSummary[]): Map<number, Finding[]> {
  const byStep = new Map<number, Finding[]>();
  for (const finding of byHarm(findingsOf(summaries)).filter(({ type }) => type !== "dead_tool_schema"))
    for (const at of finding.steps) byStep.set(at, [...(byStep.get(at) ?? []), finding]);
  return byStep;
}

const traceViewSchema = z.object({
  is_pending: z.boolean(),
  analysed_steps: count,
  cause_count: count,
  finding_count: count,
  findings: z.array(findingSchema),
  not_checked: z.array(own),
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
    const { summaries, pending } = await analysisOf(context.store, trace, context.budget);
    const findings = byHarm(findingsOf(summaries));
    const width = Math.ceil(summaries.length / MOST_COLUMNS);
    const groups = Map.groupBy(summaries.keys(), (at) => Math.floor(at / width));
    return {
      is_pending: pending,
      analysed_steps: summaries.filter(({ unparsed }) => unparsed === undefined).length,
      cause_count: findings.filter(({ severity }) => severity !== "info").length,
      finding_count: findings.length,
      findings: findings.slice(0, LISTED_FINDINGS).map((finding) => findingForms(finding, summaries)[0]!()),
      not_checked: blindSpots(summaries).map((spot) => spot.replace("get_trace says", "The list of steps says")),
      steps_per_column: width,
      columns: [...groups.values()].map((group) => {
        const step_index = group.reduce((a, b) => (sizeOf(summaries[b]!) > sizeOf(summaries[a]!) ? b : a));
        const step = summaries[step_index]!;
        return { step_index, step_id: step.id, window: step.window, shares: sharesOf(step) };
      }),
    };
  },
});
