// What the viewer shows of a trace: the outline of get_trace, its findings by harm, and its context over time.
import * as z from "zod";
import { caveatOf, coverageOf, notChecked } from "../../analysis/coverage/coverage.ts";
import { byHarm, type Finding, marksSteps } from "../../analysis/findings/finding.ts";
import { findingsOf } from "../../analysis/findings/fold.ts";
import { isHarmful } from "../../analysis/findings/severity.ts";
import { estimatedInput, type StepSummary } from "../../analysis/summary/step-summary.ts";
import { attribute } from "../../analysis/tokens/attribution.ts";
import type { Analysis } from "../../jobs/update-analysis.ts";
import { findingsAcrossTraces, type Standing, standingSchema, standingsOf } from "../findings/across-traces.ts";
import { findingRenderings, findingSchema } from "../findings/finding-items.ts";
import { fullest } from "../paging/renderings.ts";
import { defineView } from "../support/define-query.ts";
import { Locator } from "../support/locate.ts";
import { count, serviceText, wordsSchema } from "../support/results.ts";
import { getTraceQuery, outlinePage, outlineSchema } from "../traces/get-trace.ts";

const LISTED_FINDINGS = 100;
const MOST_COLUMNS = 120;

/** A step's input tokens by label. */
export const sharesSchema = z.array(z.object({ label: serviceText, tokens: count }));

export const sharesOf = (step: StepSummary): z.output<typeof sharesSchema> =>
  attribute([step], "label")
    .map(({ key, prompt, unreported }) => ({ label: key, tokens: prompt ?? unreported ?? 0 }))
    .filter(({ tokens }) => tokens > 0);

/** The findings that each step shows, the most harmful first. An unused tool belongs to no step. */
export function findingsByStep(findings: Finding[]): Map<number, Finding[]> {
  const byStep = new Map<number, Finding[]>();
  for (const finding of byHarm(findings).filter(marksSteps))
    for (const at of finding.steps) byStep.set(at, [...(byStep.get(at) ?? []), finding]);
  return byStep;
}

const traceViewSchema = z.object({
  is_pending: z.boolean(),
  analysed_steps: count,
  cause_count: count,
  finding_count: count,
  /** A cause has its standing in the project, except in an exported file. */
  findings: z.array(findingSchema.extend(standingSchema.partial().shape)),
  not_checked: z.array(wordsSchema),
  /** What must be said if nothing was found. */
  caveat: serviceText.optional(),
  steps_per_column: count,
  /** Each is the largest of its steps. */
  columns: z.array(
    z.object({ step_index: count, step_id: serviceText, window: count.optional(), shares: sharesSchema }),
  ),
});
export type TraceView = z.output<typeof traceViewSchema>;

const sizeOf = (step: StepSummary): number => step.usage.prompt ?? estimatedInput(step);

function columnsOf(summaries: StepSummary[], stepsPerColumn: number): TraceView["columns"] {
  const groups = Map.groupBy(summaries.keys(), (index) => Math.floor(index / stepsPerColumn));
  return [...groups.values()].map((group) => {
    const largest = group.reduce((a, b) => (sizeOf(summaries[b]!) > sizeOf(summaries[a]!) ? b : a));
    const step = summaries[largest]!;
    return { step_index: largest, step_id: step.id, window: step.window, shares: sharesOf(step) };
  });
}

export function traceViewOf(
  analysis: Analysis,
  findings = byHarm(findingsOf(analysis)),
  standings = new Map<Finding, Standing>(),
): TraceView {
  const { summaries, pending } = analysis;
  const coverage = coverageOf(analysis);
  const stepsPerColumn = Math.ceil(summaries.length / MOST_COLUMNS);
  return {
    is_pending: pending,
    analysed_steps: summaries.filter(({ unparsed }) => unparsed === undefined).length,
    cause_count: findings.filter(isHarmful).length,
    finding_count: findings.length,
    findings: findings
      .slice(0, LISTED_FINDINGS)
      .map((finding) => ({ ...fullest(findingRenderings(finding, summaries)), ...standings.get(finding) })),
    not_checked: notChecked(coverage),
    caveat: caveatOf(coverage),
    steps_per_column: stepsPerColumn,
    columns: columnsOf(summaries, stepsPerColumn),
  };
}

export const viewTraceQuery = defineView({
  input: getTraceQuery.input.omit({ cursor: true }),
  output: z.object({ outline: outlineSchema, view: traceViewSchema }),

  redacted: (args) => args,

  async run(context, args) {
    const locate = new Locator(context, args);
    const analysis = await locate.analysis(args.trace_id);
    const outline = await outlinePage(context, locate.pager("get_trace"), analysis, args.from_step);
    const findings = byHarm([...findingsOf(analysis), ...(await findingsAcrossTraces(context, analysis.summaries))]);
    const causes = findings.slice(0, LISTED_FINDINGS).filter(isHarmful);
    const standings = await standingsOf(context.store, causes, analysis.summaries);
    return { outline, view: traceViewOf(analysis, findings, standings) };
  },
});
