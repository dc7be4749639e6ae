// What the reasons for a blind spot need to know of the whole trace, worked out once.
import { advancesConversation, isBranch, isSameConversation, isSibling } from "../lineage/relation.ts";
import type { StepSummary } from "../summary/step-summary.ts";
import type { TraceAnalysis, TraceSummary } from "../summary/trace-summary.ts";
import { shortName } from "../text/short-name.ts";

/** The steps of every line that had ended when its conversation went on from the step before that line. */
function leftBehindIn(summaries: StepSummary[]): Set<StepSummary> {
  // By a step's index: the last step that is the next turn after it or asks again, and the last of all that follow from it.
  const lastNext = new Map<number, number>();
  const endOfLine = new Map<number, number>();
  const linked = [...summaries.entries()].flatMap(([index, step]) =>
    isSameConversation(step) && step.parent !== undefined ? { index, step, parent: step.parent } : [],
  );
  for (const { index, parent } of linked.toReversed()) {
    if (!lastNext.has(parent)) lastNext.set(parent, index);
    endOfLine.set(parent, Math.max(endOfLine.get(parent) ?? 0, endOfLine.get(index) ?? index));
  }

  const leftBehind = new Set<StepSummary>();
  for (const { index, step, parent } of linked) {
    const successor = lastNext.get(parent)!;
    const hadEnded = (endOfLine.get(index) ?? index) < successor;
    const isReplaced = hadEnded && advancesConversation(step) && summaries[successor]!.lastKey !== step.lastKey;
    if (isReplaced || leftBehind.has(summaries[parent]!)) leftBehind.add(step);
  }
  return leftBehind;
}

export class WholeTrace {
  readonly summaries: StepSummary[];
  readonly traceSummary: TraceSummary;
  readonly isPending: boolean;
  readonly hasTags: boolean;
  readonly #recordedTools: Set<string | undefined>;
  readonly #leftBehind: Set<StepSummary>;
  readonly #firstOfAgent = new Map<string | undefined, StepSummary>();
  readonly #lastOfConversation = new Map<number | undefined, StepSummary>();

  constructor({ summaries, traceSummary }: TraceAnalysis, isPending: boolean) {
    this.summaries = summaries;
    this.traceSummary = traceSummary;
    this.isPending = isPending;
    this.hasTags = summaries.some(({ tags }) => tags !== undefined);
    this.#leftBehind = leftBehindIn(summaries);
    const linkedTools = summaries.flatMap(({ links = [] }) => links.map((link) => shortName(link.tool)));
    this.#recordedTools = new Set([...linkedTools, ...(traceSummary.unlinkedTools ?? [])]);
    for (const step of summaries) {
      if (!this.#firstOfAgent.has(step.agent)) this.#firstOfAgent.set(step.agent, step);
      this.#lastOfConversation.set(step.conversation, step);
    }
  }

  parentOf({ parent }: StepSummary): StepSummary | undefined {
    return this.summaries[parent ?? -1];
  }

  /** Whether the step's parent called a tool of which the trace has no run at all, though no record is known to be lost. */
  answersUnrecordedTool(step: StepSummary): boolean {
    if (this.isPending || step.afterGap || step.uncapturedTurns) return false;
    return (this.parentOf(step)?.called ?? []).some((name) => !this.#recordedTools.has(name));
  }

  /**
   * Whether the step may be its conversation going on without its history. It either has none of it, or has its start under
   * the same instructions, and the conversation never goes on from where it stood.
   */
  restarts(step: StepSummary): boolean {
    if (!isBranch(step)) return isSibling(step);
    const parent = this.parentOf(step);
    const last = this.#lastOfConversation.get(parent?.conversation);
    return parent?.setupKey === step.setupKey && last !== undefined && last.at <= step.at;
  }

  /** Whether the step looks like the next turn and was answered, but the conversation went on from a step before it. */
  isLeftBehind(step: StepSummary): boolean {
    return step.state === "ok" && advancesConversation(step) && this.#leftBehind.has(step);
  }

  /** Whether the step's agent made earlier calls, and none is known to be the one that it continues. */
  hasLostItsLine(step: StepSummary): boolean {
    return step.parent === undefined && this.#firstOfAgent.get(step.agent) !== step;
  }
}
