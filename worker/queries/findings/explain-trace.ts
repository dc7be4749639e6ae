import * as z from "zod";
import { caveatOf, checkedTypes, type Coverage, coverageOf, notChecked } from "../../analysis/coverage/coverage.ts";
import { FINDING_TYPES, traitsOf } from "../../analysis/findings/catalogue.ts";
import { bearingOn, byHarm, type Finding, firstStepOf, leadOf } from "../../analysis/findings/finding.ts";
import { findingsOf } from "../../analysis/findings/fold.ts";
import { isHarmful } from "../../analysis/findings/severity.ts";
import { lineOf, sharesHistory } from "../../analysis/lineage/relation.ts";
import { type Analysis, currentAnalysis } from "../../jobs/update-analysis.ts";
import { plural } from "../../numbers.ts";
import { mapRenderings } from "../paging/renderings.ts";
import { pageArguments, stepArguments } from "../support/arguments.ts";
import { briefHead, coverageFields, structuredHead } from "../support/coverage-head.ts";
import { defineQuery } from "../support/define-query.ts";
import { Locator } from "../support/locate.ts";
import { type QueryContext, viewerUrl } from "../support/query-context.ts";
import { count, sentences, serviceText, viewerField, wordsSchema } from "../support/results.ts";
import { findingsAcrossTraces, type Standing, standingSchema, standingsOf } from "./across-traces.ts";
import { causeRenderings, causeSchema } from "./finding-items.ts";

/** How many causes a page holds at least, unless the caller sets its size. The next calls follow these up. */
const LEADING_CAUSES = 3;
/** Such a page takes no further cause once it is this large. An MCP result holds its JSON twice. */
const AMPLE_BYTES = 6000;
/** How many causes the summary names. */
const NAMED_CAUSES = 8;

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
  ...coverageFields,
  ...viewerField,
  trace_id: serviceText,
  step_index: count.optional(),
  summary: serviceText,
  cause_count: count,
  causes: z.array(causeSchema.extend(standingSchema.shape)).describe("The most harmful first, and muted ones last."),
  checked: z.array(z.enum(FINDING_TYPES)).optional(),
  not_checked: z.array(wordsSchema).optional(),
  next_calls: z.array(callSchema),
  next_cursor: serviceText.nullable(),
});
type Fixed = Omit<z.output<typeof output>, "next_cursor">;

interface Diagnosis {
  /** The step that was asked about, if one was. */
  step: number | undefined;
  /** The most harmful first, and those that are muted last. */
  causes: Finding[];
  standings: Map<Finding, Standing>;
  harmless: Finding[];
  analysedSteps: number;
  /** Of the step and those that it goes on from, if one was asked about. */
  coverage: Coverage;
}

async function diagnose(context: QueryContext, analysis: Analysis, step: number | undefined): Promise<Diagnosis> {
  const all = [...findingsOf(analysis, step), ...(await findingsAcrossTraces(context, analysis.summaries))];
  const findings = byHarm(step === undefined ? all : bearingOn(all, analysis.summaries, step));
  const line = step === undefined ? undefined : new Set(lineOf(analysis.summaries, step, sharesHistory));
  const causes = findings.filter(isHarmful);
  const standings = await standingsOf(context.store, causes, analysis.summaries);
  const isMuted = (cause: Finding): boolean => standings.get(cause)?.problem_status === "muted";
  return {
    step,
    standings,
    coverage: coverageOf(analysis, (_summary, index) => line?.has(index) ?? true),
    causes: [...causes.filter((cause) => !isMuted(cause)), ...causes.filter(isMuted)],
    harmless: findings.filter((finding) => !isHarmful(finding)),
    analysedSteps: analysis.summaries.filter(({ unparsed }) => unparsed === undefined).length,
  };
}

/** The causes themselves say the rest, so the summary is only their index. */
function nameCauses(causes: Finding[]): string {
  const named = causes
    .slice(0, NAMED_CAUSES)
    .map(({ type, steps }) => `${type} ${steps.length > 1 ? "from" : "at"} step ${steps[0]}`);
  if (causes.length > NAMED_CAUSES) named.push("and more");
  return named.join(", ");
}

function headline({ step, causes, analysedSteps, coverage }: Diagnosis): string {
  const verb = causes.length > 1 ? "bear" : "bears";
  const scope = step === undefined ? `in ${plural(analysedSteps, "step")}` : `that ${verb} on step ${step}`;
  if (causes.length > 0) return `Found ${plural(causes.length, "cause")} ${scope}.`;
  if (analysedSteps === 0) return "Nothing could be checked: no step has a request that can be read.";
  return sentences([`Nothing found ${scope}.`, caveatOf(coverage)]);
}

function summarise(diagnosis: Diagnosis): string {
  const { causes, harmless } = diagnosis;
  const harmlessTypes = [...new Set(harmless.map(({ type }) => type))];
  return sentences([
    headline(diagnosis),
    causes.length > 0 && `By harm: ${nameCauses(causes)}.`,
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
    .map((finding) => leadOf(finding, step))
    .map((lead) => traitsOf(lead.cause).nextCall({ traceId, step: firstStepOf(lead), evidence: lead.evidence }));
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
    const locate = new Locator(context, args);
    const trace = await locate.trace(args.trace_id);
    const isAboutStep = (args.step_index ?? args.step_id) !== undefined;
    const step = isAboutStep ? await locate.step(trace, args.step_index, args.step_id) : undefined;
    const analysis = await currentAnalysis(context.store, trace, context.budget);
    const pager = locate.pager("explain_trace");
    const diagnosis = await diagnose(context, analysis, step?.index);
    const { causes, coverage } = diagnosis;
    const unchecked = notChecked(coverage);

    const brief: Fixed = {
      ...briefHead(coverage),
      trace_id: trace.trace_id,
      step_index: step?.index,
      summary: headline(diagnosis),
      cause_count: causes.length,
      causes: [],
      next_calls: [],
    };
    const full: Fixed = {
      ...brief,
      summary: summarise(diagnosis),
      viewer_url: viewerUrl(context, trace.trace_id, step?.step_id),
      checked: causes.length === 0 && diagnosis.analysedSteps > 0 ? checkedTypes(coverage) : undefined,
      not_checked: unchecked.length > 0 ? unchecked : undefined,
      next_calls: nextCalls(analysis, diagnosis),
    };
    const fixed = pager.reserve<Fixed>(
      ...(pager.isFirstPage ? [{ ...full, ...structuredHead(coverage) }, full] : []),
      brief,
    );
    const isPageAmple = (): boolean =>
      args.max_bytes === undefined && pager.itemCount >= LEADING_CAUSES && pager.usedBytes >= AMPLE_BYTES;
    return {
      ...fixed,
      causes: await pager.section({
        length: causes.length,
        renderings(index) {
          if (isPageAmple()) return undefined;
          const cause = causes[index]!;
          const renderings = causeRenderings(cause, analysis.summaries, { step: step?.index });
          return mapRenderings(renderings, (item) => ({ ...item, ...diagnosis.standings.get(cause)! }));
        },
      }),
      next_cursor: pager.cursor,
    };
  },
});
