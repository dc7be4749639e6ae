// How findings are shown, and what is said beside them.
import * as z from "zod";
import { FINDING_TYPES, traitsOf } from "../../analysis/findings/catalogue.ts";
import { detailOf, type Finding } from "../../analysis/findings/finding.ts";
import { SEVERITIES } from "../../analysis/findings/severity.ts";
import { extendsHeldHistory, startsOwnConversation } from "../../analysis/lineage/relation.ts";
import type { StepSummary } from "../../analysis/summary/step-summary.ts";
import type { TraceAnalysis } from "../../analysis/summary/trace-summary.ts";
import { CUT_STRATEGIES } from "../../analysis/text/cuts.ts";
import { phrase, tool, withNextStep, type Words } from "../../phrase.ts";
import { plural } from "../../text.ts";
import type { Forms } from "../paging/pager.ts";
import { amount, captured, count, dollars, own, wordsSchema } from "../support/results.ts";

const evidenceSchema = z
  .object({
    path: own,
    compared_with_step: count,
    tool: captured,
    tools: z.array(captured),
    tool_call: own,
    tag: own,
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

const sightingSchema = z.object({
  type: z.enum(FINDING_TYPES),
  step_index: count,
  severity: z.enum(SEVERITIES),
  count,
  last_step: count,
  rebilled_tokens: count.optional().describe("Over all its steps."),
  rebilled_cost_usd: amount.optional(),
});

export const findingSchema = sightingSchema.extend({
  step_id: own,
  agent_name: own.optional(),
  detail: own,
  byte_delta: count,
  evidence: evidenceSchema.optional(),
  remedy: wordsSchema.optional(),
  worst: z
    .object({ step_index: count, detail: own, evidence: evidenceSchema })
    .optional()
    .describe("The later step that sets the severity."),
  consequences: z.array(sightingSchema).optional(),
  caused_by: sightingSchema.pick({ type: true, step_index: true }).optional(),
});

const sightingOf = ({ type, steps, severity, count: times, rebilled }: Finding): z.output<typeof sightingSchema> => ({
  type,
  step_index: steps[0]!,
  severity,
  count: times,
  last_step: steps.at(-1)!,
  rebilled_tokens: rebilled?.tokens,
  rebilled_cost_usd: rebilled && dollars(rebilled.dollars),
});

export function findingForms(
  finding: Finding,
  summaries: StepSummary[],
  cause?: Finding,
): Forms<z.output<typeof findingSchema>> {
  const { steps, evidence, consequences, worst } = finding;
  const brief = {
    ...sightingOf(finding),
    step_id: summaries[steps[0]!]!.id,
    agent_name: finding.agent,
    detail: detailOf(finding),
    byte_delta: finding.byteDelta,
    caused_by: cause && { type: cause.type, step_index: cause.steps[0]! },
  };
  const whole = {
    ...brief,
    evidence,
    remedy: traitsOf(finding.cause).remedy,
    worst: worst && { step_index: worst.steps[0]!, detail: worst.detail, evidence: worst.evidence },
    consequences: consequences.length > 0 ? consequences.map(sightingOf) : undefined,
  };
  return [() => whole, () => brief];
}

/** What analysis could not look at, so that silence is not taken for health. */
export function blindSpots({ summaries, traceSummary }: TraceAnalysis): Words[] {
  const steps = (test: (step: StepSummary) => unknown): number => summaries.filter(test).length;
  const unrecorded = summaries.flatMap(({ results = [], links = [] }) =>
    results.filter((block) => !links.some((link) => link.block === block)),
  ).length;
  const spots: [count: number, noun: string, words: string][] = [
    [unrecorded, "tool result", "Not compared with what the tool returned: #. Wrap tools in trace.tool() for that."],
    [
      traceSummary.undeliveredResults ?? 0,
      "recorded tool result",
      "Not found in any request, which may be by design: #.",
    ],
    [steps((step) => step.state === "no_response"), "step", "No response is stored for #."],
    [
      steps((step) => step.hasHeldContext && !extendsHeldHistory(step)),
      "step",
      "Context that the provider holds is unseen in #.",
    ],
    [steps(startsOwnConversation), "step", "Taken for side calls or new starts, whose history is their own: #."],
    [steps((step) => step.afterGap), "step", "Not checked for lost content: # after records that are missing."],
    [
      steps((step) => step.format && !step.window),
      "step",
      "Not checked for context pressure: # whose model has no known window.",
    ],
  ];
  const unparsed = steps((step) => step.unparsed);
  return [
    ...(unparsed > 0
      ? [withNextStep(`Not analysed: ${plural(unparsed, "step")}.`, phrase`${tool("get_trace")} says which, and why.`)]
      : []),
    ...spots.flatMap(([number, noun, words]) => (number > 0 ? words.replace("#", plural(number, noun)) : [])),
  ];
}
