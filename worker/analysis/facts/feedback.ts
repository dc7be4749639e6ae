// What people said of a trace, as it is counted and listed by.
import { sumKnown } from "../tokens/sums.ts";

/** A person's verdict on a step, or with no `stepId` on the whole trace. */
export interface Verdict {
  stepId?: string;
  score?: number;
}

/** The names are those of the table `facts`, whose migration explains them. */
export interface FeedbackTotals {
  feedback: number;
  scores: number;
  score_sum: number;
  negative_scores: number;
}

export function feedbackTotalsOf(verdicts: Verdict[]): FeedbackTotals {
  const scores = verdicts.flatMap(({ score }) => score ?? []);
  return {
    feedback: verdicts.length,
    scores: scores.length,
    score_sum: sumKnown(scores) ?? 0,
    negative_scores: scores.filter((score) => score < 0).length,
  };
}

export const FEEDBACK_KINDS = ["negative", "positive", "any"] as const;
type FeedbackKind = (typeof FEEDBACK_KINDS)[number];

/** One verdict is enough for a kind, so that praise for an early answer does not hide a later thumbs-down. */
export function feedbackKindsOf(verdicts: Verdict[]): FeedbackKind[] {
  const applies: Record<FeedbackKind, boolean> = {
    negative: verdicts.some(({ score = 0 }) => score < 0),
    positive: verdicts.some(({ score = 0 }) => score > 0),
    any: verdicts.length > 0,
  };
  return FEEDBACK_KINDS.filter((kind) => applies[kind]);
}
