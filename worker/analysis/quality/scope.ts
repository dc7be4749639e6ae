// What the lens may say of a stored step. The lens compares words, and analysis knows more: which turns really followed
// one another, and what harm a loss did. Where the two would disagree, analysis decides.
import { FEWEST_SEGMENTS, FEWEST_WATCHED } from "../../../sdk/src/core/lens/patterns.ts";
import type { Context } from "../context/context.ts";
import { inputTurns, isUserText } from "../context/turns.ts";
import { traitsOf } from "../findings/catalogue.ts";
import { bearingOn, type Finding, firstStepOf } from "../findings/finding.ts";
import { graver, type Severity } from "../findings/severity.ts";
import { isSameConversation, lineOf } from "../lineage/relation.ts";
import type { StepSummary } from "../summary/step-summary.ts";

/** The scores that rest on likeness of words. */
export const WORD_SCORES = ["coherence", "relevance"] as const;
export type WordScore = (typeof WORD_SCORES)[number];

export interface Scope {
  /** For each score that would mislead here: why. Such a score counts as 1, and its pattern is not reported. */
  unjudged: Partial<Record<WordScore, string>>;
  /** Whether low coherence may be no more than a user who changed the subject. */
  mayChangeSubject: boolean;
  /** The severity of the gravest finding by which the context lacks something, or holds something wrong. */
  harm: Severity;
}

export interface Scoped {
  context: Context;
  summaries: StepSummary[];
  index: number;
  /** Those of the whole trace. */
  findings: Finding[];
  messageCount: number;
  task: "given" | "found" | "none";
}

const TOO_SHORT = "there are too few messages";

function whyNotCoherence({ summaries, index, messageCount }: Scoped, isDisordered: boolean): string | undefined {
  if (messageCount < FEWEST_WATCHED) return TOO_SHORT;
  const line = [...lineOf(summaries, index, isSameConversation)];
  const wasSeenToGrow = line.length > 1 && !line.some((at) => summaries[at]!.uncapturedTurns);
  return wasSeenToGrow && !isDisordered ? "every turn is known to be in its place" : undefined;
}

function whyNotRelevance({ task, messageCount }: Scoped, isChat: boolean): string | undefined {
  if (task === "given") return undefined;
  if (task === "none") return "no user request says enough to be the task";
  if (messageCount < FEWEST_SEGMENTS) return TOO_SHORT;
  return isChat ? "the user has spoken again since the first request" : undefined;
}

export function scopeOf(scoped: Scoped): Scope {
  const { context, summaries, index } = scoped;
  // A finding stays in the list when the content that it names has come back.
  const isMadeGood = (finding: Finding): boolean =>
    traitsOf(finding.cause).losesContent === true &&
    summaries[firstStepOf(finding)]?.losses !== undefined &&
    summaries[index]!.losses === undefined;
  const standing = bearingOn(scoped.findings, summaries, index).filter(
    (finding) => traitsOf(finding.cause).breaksContinuity && !isMadeGood(finding),
  );
  const isDisordered = standing.some(({ type }) => type === "misplaced_message");
  const isChat = inputTurns(context.blocks).filter((turn) => turn.some(isUserText)).length > 1;
  return {
    unjudged: { coherence: whyNotCoherence(scoped, isDisordered), relevance: whyNotRelevance(scoped, isChat) },
    mayChangeSubject: isChat && !isDisordered,
    harm: standing.map(({ severity }) => severity).reduce(graver, "info"),
  };
}
