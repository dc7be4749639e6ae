import * as z from "zod";
import { FINDING_TYPES, traitsOf } from "../../analysis/findings/catalogue.ts";
import { bearingOn, byHarm, detailOf, type Finding, firstStepOf } from "../../analysis/findings/finding.ts";
import { findingsOf } from "../../analysis/findings/fold.ts";
import { isHarmful } from "../../analysis/findings/severity.ts";
import { type Analysis, currentAnalysis } from "../../jobs/update-analysis.ts";
import { formatNumber, plural } from "../../text.ts";
import { pageArguments, stepArguments } from "../support/arguments.ts";
import { defineQuery } from "../support/define-query.ts";
import { Locator } from "../support/locate.ts";
import { viewerUrl } from "../support/query-context.ts";
import {
  count,
  resultFields,
  resultHead,
  sentences,
  serviceText,
  viewerField,
  wordsSchema,
} from "../support/results.ts";
import { findingRenderings, findingSchema } from "./finding-items.ts";
import { notChecked } from "./not-checked.ts";

/** An MCP result holds its JSON twice, so this keeps each copy under 4 KB. */
const USUAL_BYTES = 8000;
/** How many causes the summary describes, and the next calls follow up. */
const LEADING_CAUSES = 3;

const callSchema = z.object({
  tool: serviceText,
  arguments: z
    .object({
      trace_id: serviceText,
      step_index: count,
      step_a: count,
      step_b: count,
      path: serviceText,
      group_by: serviceText,
      view: serviceText,
    })
    .partial(),
});
type Call = z.output<typeof callSchema>;

const output = z.object({
  ...resultFields,
  ...viewerField,
  trace_id: serviceText,
  step_index: count.optional(),
  summary: serviceText,
  cause_count: count,
  causes: z.array(findingSchema).describe("The most harmful first."),
  checked: z.array(z.enum(FINDING_TYPES)).optional(),
  not_checked: z.array(wordsSchema).optional(),
  next_calls: z.array(callSchema),
  next_cursor: serviceText.nullable(),
});
type Fixed = Omit<z.output<typeof output>, "next_cursor">;

interface Diagnosis {
  /** The step that was asked about, if one was. */
  step: number | undefined;
  /** The most harmful first. */
  causes: Finding[];
  harmless: Finding[];
  analysedSteps: number;
}

function diagnose(analysis: Analysis, step: number | undefined): Diagnosis {
  const all = findingsOf(analysis, step);
  const findings = byHarm(step === undefined ? all : bearingOn(all, analysis.summaries, step));
  return {
    step,
    causes: findings.filter(isHarmful),
    harmless: findings.filter((finding) => !isHarmful(finding)),
    analysedSteps: analysis.summaries.filter(({ unparsed }) => unparsed === undefined).length,
  };
}

function headline({ step, causes, analysedSteps }: Diagnosis): string {
  const verb = causes.length > 1 ? "bear" : "bears";
  const scope = step === undefined ? `in ${plural(analysedSteps, "step")}` : `that ${verb} on step ${step}`;
  if (causes.length > 0) return `Found ${plural(causes.length, "cause")} ${scope}.`;
  if (analysedSteps === 0) return "Nothing could be checked: no step has a request that can be read.";
  return `Nothing found ${scope}.`;
}

function describeCause(finding: Finding): string {
  const { type, steps, consequences, worst } = finding;
  const where =
    steps.length > 1
      ? `From step ${steps[0]} (${plural(steps.length, "step")}, to ${steps.at(-1)})`
      : `At step ${steps[0]}`;
  const tokens = [finding, ...consequences].reduce((sum, { rebilled }) => sum + (rebilled?.tokens ?? 0), 0);
  return sentences([
    `${where}, ${type}: ${detailOf(finding)}`,
    worst && `It is worst at step ${firstStepOf(worst)}.`,
    tokens > 0 && `About ${formatNumber(tokens)} cached tokens were billed again.`,
  ]);
}

function summarise(diagnosis: Diagnosis, mostCauses: number): string {
  const harmlessTypes = [...new Set(diagnosis.harmless.map(({ type }) => type))];
  return sentences([
    headline(diagnosis),
    ...diagnosis.causes.slice(0, mostCauses).map(describeCause),
    harmlessTypes.length > 0 && `Seen but harmless: ${harmlessTypes.join(", ")}.`,
  ]);
}

function nextCalls({ trace, summaries }: Analysis, { step, causes }: Diagnosis): Call[] {
  if (summaries.length === 0) return [];
  const traceId = trace.trace_id;
  if (causes.length === 0) {
    const tool = step === undefined ? "get_trace" : "get_step_context";
    return [{ tool, arguments: { trace_id: traceId, step_index: step } }];
  }
  const calls = causes
    .slice(0, LEADING_CAUSES)
    .map((finding) =>
      traitsOf(finding.cause).nextCall({ traceId, step: firstStepOf(finding), evidence: finding.evidence }),
    );
  // Two causes can lead to the same call.
  return [...new Map(calls.map((call) => [JSON.stringify(call), call])).values()];
}

export const explainTraceQuery = defineQuery({
  name: "explain_trace",
  title: "Explain a trace",
  description: [
    "Why did this run, or this step, go wrong? Call it first on a trace.",
    "Gives the causes ranked by harm, with evidence, a remedy and the calls to make next.",
  ],
  route: "/traces/:trace_id/explanation",
  command: "explain",
  pagedLists: ["causes"],
  input: z.object({
    ...stepArguments,
    step_index: stepArguments.step_index.describe("Only what bears on this step."),
    ...pageArguments,
  }),
  output,

  redacted: (args) => args,

  async run(context, args) {
    const maxBytes = args.max_bytes ?? Math.min(USUAL_BYTES, context.cap.usual);
    const locate = new Locator(context, { cursor: args.cursor, max_bytes: maxBytes });
    const trace = await locate.trace(args.trace_id);
    const isAboutStep = (args.step_index ?? args.step_id) !== undefined;
    const step = isAboutStep ? await locate.step(trace, args.step_index, args.step_id) : undefined;
    const analysis = await currentAnalysis(context.store, trace, context.budget);
    const pager = locate.pager("explain_trace");
    const diagnosis = diagnose(analysis, step?.index);
    const { causes, analysedSteps } = diagnosis;
    const unchecked = notChecked(analysis);

    const brief: Fixed = {
      ...resultHead(analysis),
      trace_id: trace.trace_id,
      step_index: step?.index,
      summary: headline(diagnosis),
      cause_count: causes.length,
      causes: [],
      next_calls: [],
    };
    const full: Fixed = {
      ...brief,
      viewer_url: viewerUrl(context, trace.trace_id, step?.step_id),
      checked: causes.length === 0 && analysedSteps > 0 ? [...FINDING_TYPES] : undefined,
      not_checked: unchecked.length > 0 ? unchecked : undefined,
      next_calls: nextCalls(analysis, diagnosis),
    };
    const withSummary = [LEADING_CAUSES, 1].map((most) => ({ ...full, summary: summarise(diagnosis, most) }));
    return {
      ...pager.reserve(...(pager.isFirstPage ? withSummary : []), brief),
      causes: await pager.list(causes, (cause) => findingRenderings(cause, analysis.summaries)),
      next_cursor: pager.cursor,
    };
  },
});
