// What the reasons for a blind spot need to know of the whole trace, worked out once.
import { advancesConversation, isBranch, isSameConversation, isSibling } from "../lineage/relation.ts";
import type { StepSummary } from "../summary/step-summary.ts";
import type { TraceAnalysis, TraceSummary } from "../summary/trace-summary.ts";
import { shortName } from "../text/short-name.ts";

export class TraceFacts {
  readonly summaries: StepSummary[];
  readonly traceSummary: TraceSummary;
  readonly isPending: boolean;
  readonly hasTags: boolean;
  readonly #recordedTools: Set<string | undefined>;
  /** For each step: the last one that is the next turn after it, or that asks again what it asked. */
  readonly #lastNextStep = new Map<StepSummary | undefined, StepSummary>();
  readonly #firstOfAgent = new Map<string | undefined, StepSummary>();
  readonly #lastOfConversation = new Map<number | undefined, StepSummary>();

  constructor({ summaries, traceSummary }: TraceAnalysis, isPending: boolean) {
    this.summaries = summaries;
    this.traceSummary = traceSummary;
    this.isPending = isPending;
    this.hasTags = summaries.some(({ tags }) => tags !== undefined);
    const linkedTools = summaries.flatMap(({ links = [] }) => links.map((link) => shortName(link.tool)));
    this.#recordedTools = new Set([...linkedTools, ...(traceSummary.unlinkedTools ?? [])]);
    for (const step of summaries) {
      if (!this.#firstOfAgent.has(step.agent)) this.#firstOfAgent.set(step.agent, step);
      this.#lastOfConversation.set(step.conversation, step);
      if (isSameConversation(step)) this.#lastNextStep.set(this.parentOf(step), step);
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

  /** Whether the step looks like the next turn and was answered, but the conversation went on from the step before it. */
  isLeftBehind(step: StepSummary): boolean {
    if (step.state !== "ok" || !advancesConversation(step) || this.#lastNextStep.has(step)) return false;
    return this.#lastNextStep.get(this.parentOf(step))?.lastKey !== step.lastKey;
  }

  /** Whether the step's agent made earlier calls, and none is known to be the one that it continues. */
  hasLostItsLine(step: StepSummary): boolean {
    return step.parent === undefined && this.#firstOfAgent.get(step.agent) !== step;
  }
}
