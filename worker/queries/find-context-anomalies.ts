import * as z from "zod";
import { CUT_STRATEGIES } from "../analysis/cuts.ts";
import { FINDING_TYPES, REMEDIES, SEVERITIES } from "../analysis/findings.ts";
import { type Finding, findingsOf } from "../analysis/report.ts";
import type { StepSummary } from "../analysis/summary.ts";
import { plural } from "../text.ts";
import { analysisOf } from "./catch-up/catch-up.ts";
import { choice, listOf, pageArguments, traceId } from "./support/arguments.ts";
import { Locator } from "./support/locate.ts";
import type { Forms } from "./support/pager.ts";
import { defineQuery } from "./support/query.ts";
import { captured, count, own, resultFields, resultHead } from "./support/results.ts";

const evidenceSchema = z
  .object({
    path: own,
    compared_with_step: count,
    tool: captured,
    tool_call: own,
    strategy: z.enum(CUT_STRATEGIES),
    offset: count,
    bytes_before: count,
    bytes_after: count,
    tokens: count.describe("An estimate."),
    messages: count,
    before: captured,
    after: captured,
  })
  .partial();

export const findingSchema = z.object({
  type: z.enum(FINDING_TYPES),
  step_index: count,
  step_id: own,
  agent_name: own.optional(),
  severity: z.enum(SEVERITIES),
  detail: own,
  byte_delta: count,
  count,
  last_step: count,
  evidence: evidenceSchema.optional(),
  remedy: own.optional(),
});

export function findingForms(finding: Finding, summaries: StepSummary[]): Forms<z.output<typeof findingSchema>> {
  const { type, steps, severity, detail, evidence } = finding;
  const brief = {
    type,
    step_index: steps[0]!,
    step_id: summaries[steps[0]!]!.id,
    agent_name: finding.agent,
    severity,
    detail,
    byte_delta: finding.byteDelta,
    count: finding.count,
    last_step: steps.at(-1)!,
  };
  return [() => ({ ...brief, evidence, remedy: REMEDIES[finding.cause] }), () => brief];
}

/** What analysis could not look at, so that silence is not taken for health. */
export function blindSpots(summaries: StepSummary[]): (string | false)[] {
  const unread = summaries.filter((step) => step.unparsed !== undefined).length;
  const unrecorded = summaries.flatMap(({ results = [], links = [] }) =>
    results.filter((block) => !links.some((link) => link.block === block)),
  ).length;
  return [
    unread > 0 && `Not analysed: ${plural(unread, "step")}. get_trace says which, and why.`,
    unrecorded > 0 &&
      `Not compared with what the tool returned: ${plural(unrecorded, "tool result")}. Wrap tools in trace.tool() for that.`,
  ];
}

export const findContextAnomaliesQuery = defineQuery({
  name: "find_context_anomalies",
  route: "/traces/:trace_id/anomalies",
  input: z.object({
    trace_id: traceId,
    types: listOf(choice(FINDING_TYPES)).optional().describe("Default all."),
    ...pageArguments,
  }),
  output: z.object({
    ...resultFields,
    trace_id: own,
    count: count.describe("On all pages."),
    anomalies: z.array(findingSchema),
    next_cursor: own.nullable(),
  }),

  redacted: (args) => args,

  async run(context, args) {
    const { types = [] } = args;
    const locate = new Locator(context, args);
    const analysis = await analysisOf(context.store, await locate.trace(args.trace_id), context.budget);
    const { trace, summaries } = analysis;
    const pager = locate.pager("find_context_anomalies", types.toSorted());
    const findings = findingsOf(summaries).filter(({ type }) => types.length === 0 || types.includes(type));
    const frame = { trace_id: trace.trace_id, count: findings.length, anomalies: [] };
    return {
      ...pager.frame(
        { ...resultHead(analysis, blindSpots(summaries)), ...frame },
        { ...resultHead(analysis), ...frame },
      ),
      anomalies: await pager.list(
        findings,
        (finding) => findingForms(finding, summaries),
        (finding) => finding.cause + summaries[finding.steps[0]!]!.id,
      ),
      next_cursor: pager.cursor,
    };
  },
});
