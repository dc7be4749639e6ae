// What analysis could not look at, so that the absence of a finding is not taken for health.
import { extendsHeldHistory, startsOwnConversation } from "../../analysis/lineage/relation.ts";
import type { StepSummary } from "../../analysis/summary/step-summary.ts";
import type { TraceAnalysis } from "../../analysis/summary/trace-summary.ts";
import { phrase, tool, withNextStep, type Words } from "../../phrase.ts";
import { plural } from "../../text.ts";

/** A sentence about an amount, such as "3 steps", unless there are none. */
const ifAny = (amount: number, noun: string, sentence: (amount: string) => Words): Words | undefined =>
  amount > 0 ? sentence(plural(amount, noun)) : undefined;

export function notChecked({ summaries, traceSummary }: TraceAnalysis): Words[] {
  const ifAnyStep = (test: (step: StepSummary) => unknown, sentence: (steps: string) => Words): Words | undefined =>
    ifAny(summaries.filter(test).length, "step", sentence);
  const unrecordedResults = summaries.flatMap(({ results = [], links = [] }) =>
    results.filter((block) => !links.some((link) => link.block === block)),
  );
  return [
    ifAnyStep(
      (step) => step.unparsed,
      (steps) => withNextStep(`Not analysed: ${steps}.`, phrase`${tool("get_trace")} says which, and why.`),
    ),
    ifAny(
      unrecordedResults.length,
      "tool result",
      (results) => `Not compared with what the tool returned: ${results}. Wrap tools in trace.tool() for that.`,
    ),
    ifAny(
      summaries.flatMap(({ links = [] }) => links.filter((link) => link.lacksResult)).length,
      "tool result",
      (results) => `Not checked for truncation: ${results} whose recorded call has no readable result_as_returned.`,
    ),
    ifAny(
      summaries[0]?.damagedTags?.length ?? 0,
      "tag",
      (tags) => `Not checked for eviction: ${tags} whose stored content fails its checks.`,
    ),
    ifAny(
      traceSummary.undeliveredResults ?? 0,
      "recorded tool result",
      (results) => `Not found in any request, which may be by design: ${results}.`,
    ),
    ifAnyStep(
      (step) => step.state === "no_response",
      (steps) => `No response is stored for ${steps}.`,
    ),
    ifAnyStep(
      (step) => step.hasHeldContext && !extendsHeldHistory(step),
      (steps) => `Context that the provider holds is unseen in ${steps}.`,
    ),
    ifAnyStep(
      startsOwnConversation,
      (steps) => `Taken for side calls or new starts, whose history is their own: ${steps}.`,
    ),
    ifAnyStep(
      (step) => step.afterGap,
      (steps) => `Not checked for lost content: ${steps} after records that are missing.`,
    ),
    ifAnyStep(
      (step) => step.format && !step.window,
      (steps) => `Not checked for context pressure: ${steps} whose model has no known window.`,
    ),
  ].filter((sentence) => sentence !== undefined);
}
