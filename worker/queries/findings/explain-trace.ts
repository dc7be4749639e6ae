import * as z from "zod";
import { FINDING_TYPES, traitsOf } from "../../analysis/findings/catalogue.ts";
import { bearingOn, byHarm, detailOf, type Finding, firstStepOf } from "../../analysis/findings/finding.ts";
import { findingsOf } from "../../analysis/findings/fold.ts";
import { currentAnalysis } from "../../jobs/update-analysis.ts";
import { formatNumber, plural } from "../../text.ts";
import { pageArguments, stepArguments } from "../support/arguments.ts";
import { defineQuery } from "../support/define-query.ts";
import { Locator } from "../support/locate.ts";
import { viewerUrl } from "../support/query-context.ts";
import { count, own, resultFields, resultHead, viewerField, wordsSchema } from "../support/results.ts";
import { blindSpots, findingForms, findingSchema } from "./finding-items.ts";

/** Both forms together, so that each is under 4 KB. */
const USUAL_BYTES = 8000;
const TOLD = 3;

const callSchema = z.object({
  tool: own,
  arguments: z
    .object({ trace_id: own, step_index: count, step_a: count, step_b: count, path: own, group_by: own, view: own })
    .partial(),
});
type Call = z.output<typeof callSchema>;

function tell(finding: Finding): string {
  const { type, steps, consequences } = finding;
  const where =
    steps.length > 1
      ? `From step ${steps[0]} (${plural(steps.length, "step")}, to ${steps.at(-1)})`
      : `At step ${steps[0]}`;
  const tokens = [finding, ...consequences].reduce((sum, { rebilled }) => sum + (rebilled?.tokens ?? 0), 0);
  return `${where}, ${type}: ${detailOf(finding)}${finding.worst ? ` It is worst at step ${finding.worst.steps[0]}.` : ""}${tokens > 0 ? ` About ${formatNumber(tokens)} cached tokens were billed again.` : ""}`;
}

const nextCall = (finding: Finding, traceId: string): Call =>
  traitsOf(finding.cause).nextCall({ traceId, step: firstStepOf(finding), evidence: finding.evidence });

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
  output: z.object({
    ...resultFields,
    ...viewerField,
    trace_id: own,
    step_index: count.optional(),
    summary: own,
    cause_count: count,
    causes: z.array(findingSchema).describe("The most harmful first."),
    checked: z.array(z.enum(FINDING_TYPES)).optional(),
    not_checked: z.array(wordsSchema).optional(),
    next_calls: z.array(callSchema),
    next_cursor: own.nullable(),
  }),

  redacted: (args) => args,

  async run(context, args) {
    const locate = new Locator(context, {
      ...args,
      max_bytes: args.max_bytes ?? Math.min(USUAL_BYTES, context.cap.usual),
    });
    const trace = await locate.trace(args.trace_id);
    const step =
      (args.step_index ?? args.step_id) === undefined
        ? undefined
        : await locate.step(trace, args.step_index, args.step_id);
    const analysis = await currentAnalysis(context.store, trace, context.budget);
    const { summaries } = analysis;
    const pager = locate.pager("explain_trace");
    const all = findingsOf(analysis, step?.index);
    const findings = byHarm(step ? bearingOn(all, summaries, step.index) : all);
    const causes = findings.filter(({ severity }) => severity !== "info");
    const harmless = [...new Set(findings.slice(causes.length).map(({ type }) => type))];

    const read = summaries.filter(({ unparsed }) => unparsed === undefined).length;
    const scope = step ? `that bears on step ${step.index}` : `in ${plural(read, "step")}`;
    const opening =
      causes.length > 0
        ? `Found ${plural(causes.length, "cause")} ${step && causes.length > 1 ? scope.replace("bears", "bear") : scope}.`
        : read === 0
          ? "Nothing could be checked: no step has a request that can be read."
          : `Nothing found ${scope}.`;
    const aside = harmless.length > 0 && `Seen but harmless: ${harmless.join(", ")}.`;
    const calls = causes.slice(0, TOLD).map((cause) => nextCall(cause, trace.trace_id));
    if (causes.length === 0 && summaries.length > 0) {
      const place = { trace_id: trace.trace_id, step_index: step?.index };
      calls.push({ tool: step ? "get_step_context" : "get_trace", arguments: place });
    }

    const spots = blindSpots(analysis);
    const brief = {
      ...resultHead(analysis),
      trace_id: trace.trace_id,
      step_index: step?.index,
      summary: opening,
      cause_count: causes.length,
      causes: [],
      next_calls: [],
    };
    const told = (most: number): string =>
      [opening, ...causes.slice(0, most).map(tell), aside].filter(Boolean).join(" ");
    const full = {
      ...brief,
      viewer_url: viewerUrl(context, trace.trace_id, step?.step_id),
      checked: causes.length === 0 && read > 0 ? [...FINDING_TYPES] : undefined,
      not_checked: spots.length > 0 ? spots : undefined,
      next_calls: [...new Map(calls.map((call) => [JSON.stringify(call), call])).values()],
    };
    const isFirstPage = pager.start.length === 0;
    const frames = isFirstPage ? [TOLD, 1].map((most) => ({ ...full, summary: told(most) })) : [];
    return {
      ...pager.frame<Omit<typeof full, "checked" | "not_checked" | "viewer_url">>(...frames, brief),
      causes: await pager.list(causes, (cause) => findingForms(cause, summaries)),
      next_cursor: pager.cursor,
    };
  },
});
