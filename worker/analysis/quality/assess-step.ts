// A stored step's scores and patterns. Every surface takes them from here, so that all give a step the same.
import type { PatternName, QualityReport, Scores } from "../../../sdk/src/core/lens/reports.ts";
import { compositeOf } from "../../../sdk/src/core/lens/scores.ts";
import { isAtLeast } from "../findings/severity.ts";
import type { Quality } from "./health.ts";
import type { OpenedLens } from "./open-lens.ts";
import { type Scope, WORD_SCORES, type WordScore } from "./scope.ts";

export type StepPattern = QualityReport["patterns"]["patterns"][number] & { name: PatternName };

export interface Assessment {
  scores: Scores;
  composite: number;
  patterns: StepPattern[];
  /** The weakest first. */
  segments: QualityReport["segments"];
}

export const unjudgedScores = ({ unjudged }: Scope): WordScore[] =>
  WORD_SCORES.filter((name) => unjudged[name] !== undefined);

export const unjudgedNote = (name: WordScore, reason: string): string =>
  `The context's ${name} is not judged, because ${reason}.`;

export function withinScope(scores: Scores, scope: Scope): Scores {
  const perfect = unjudgedScores(scope).map((name) => [name, 1] as const);
  return { ...scores, ...Object.fromEntries(perfect) };
}

/** A pattern that a healthy run shows too is only watched: trimming that keeps the task, or a change of subject. */
function isOnlyWatched(name: PatternName, { harm, mayChangeSubject }: Scope): boolean {
  if (name === "collapse") return !isAtLeast(harm, "medium");
  return name === "fracture" && mayChangeSubject;
}

export function assessStep({ lens, scope }: OpenedLens): Assessment {
  const report = lens.assess();
  // A lens is opened only on a context that has blocks, and then it has scores.
  const scores = withinScope(report.windowScores!, scope);
  const patterns = (report.patterns.patterns as StepPattern[]).map((pattern): StepPattern =>
    isOnlyWatched(pattern.name, scope) ? { ...pattern, severity: "watch" } : pattern,
  );
  return { scores, composite: compositeOf(scores), patterns, segments: report.segments };
}

/** What the fleet view keeps of an assessment. */
export function qualityOf(opened: OpenedLens, step: number): Quality {
  const { composite, patterns } = assessStep(opened);
  return {
    step,
    composite: Number(composite.toFixed(3)),
    patterns: patterns.map(({ name, severity }) => [name, severity]),
  };
}
