import * as z from "zod";
import { FINDING_TYPES } from "../../analysis/findings/observation.ts";
import { byHarm, detailOf, type Finding, findingsOf } from "../../analysis/findings/fold.ts";
import type { StepSummary } from "../../analysis/summary/step-summary.ts";
import { formatNumber, plural } from "../../text.ts";
import { analysisOf } from "../../jobs/update-analysis.ts";
import { pageArguments, stepArguments } from "../support/arguments.ts";
import { blindSpots, findingForms, findingSchema } from "./finding-items.ts";
import { Locator } from "../support/locate.ts";
import { defineQuery, viewerUrl } from "../support/query.ts";
import { count, own, resultFields, resultHead, viewerField } from "../support/results.ts";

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

/** Faults of one call. Others stay in the context of the steps that go on from it. */
const PASSING = ["model_error", "budget_overflow", "cache_break", "context_pressure", "orphaned_tool_call"];

/** What a step shows itself, then what it inherits from the steps that it continues. */
function bearingOn(findings: Finding[], summaries: StepSummary[], index: number): Finding[] {
  const line = new Set<number>();
  for (let at: number | undefined = index; at !== undefined;) {
    line.add(at);
    const step: StepSummary | undefined = summaries[at];
    at = step?.relation === "sibling" ? undefined : step?.parent;
  }
  return findings.filter(({ type, steps }) =>
    steps.some((at) => (PASSING.includes(type) ? at === index : line.has(at))),
  );
}

function tell(finding: Finding): string {
  const { type, steps, consequences } = finding;
  const where =
    steps.length > 1
      ? `From step ${steps[0]} (${plural(steps.length, "step")}, to ${steps.at(-1)})`
      : `At step ${steps[0]}`;
  const tokens = [finding, ...consequences].reduce((sum, { rebilled }) => sum + (rebilled?.[0] ?? 0), 0);
  return `${where}, ${type}: ${detailOf(finding)}${finding.worst ? ` It is worst at step ${finding.worst.steps[0]}.` : ""}${tokens > 0 ? ` About ${formatNumber(tokens)} cached tokens were billed again.` : ""}`;
}

function nextCall({ type, steps: [step_index], evidence }: Finding, trace_id: string): Call {
  const { compared_with_step: step_a, tool_call: record, path } = evidence;
  if (type === "cache_break") return { tool: "analyze_prompt_cache", arguments: { trace_id } };
  if (type === "context_pressure" || (type === "budget_overflow" && path === undefined))
    return { tool: "get_token_accounting", arguments: { trace_id, group_by: "label" } };
  if (step_a !== undefined) return { tool: "diff_step_contexts", arguments: { trace_id, step_a, step_b: step_index } };
  if (record !== undefined) {
    return {
      tool: "read_block",
      arguments: { trace_id, step_index, path: `tool_${type === "tool_error" ? "error" : "call"}:${record}` },
    };
  }
  return {
    tool: "get_step_context",
    arguments: { trace_id, step_index, view: path === "response" ? undefined : "outline" },
  };
}

export const explainTraceQuery = defineQuery({
  name: "explain_trace",
  route: "/traces/:trace_id/explanation",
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
    not_checked: z.array(own).optional(),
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
    const analysis = await analysisOf(context.store, trace, context.budget);
    const { summaries } = analysis;
    const pager = locate.pager("explain_trace");
    const all = findingsOf(summaries, step?.index);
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

    const spots = blindSpots(summaries);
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
