// What a step's page says of its context's quality.
import * as z from "zod";
import { PATTERN_NAMES, SEVERITIES as PATTERN_SEVERITIES } from "../../../sdk/src/core/lens/reports.ts";
import { assessStep, unjudgedNote, unjudgedScores } from "../../analysis/quality/assess-step.ts";
import type { OpenedLens } from "../../analysis/quality/open-lens.ts";
import { WORD_SCORES } from "../../analysis/quality/scope.ts";
import type { StepSummary } from "../../analysis/summary/step-summary.ts";
import { roundedScores, scoresSchema } from "../quality/scores.ts";
import { count, rounded, serviceText } from "../support/results.ts";

export const qualityViewSchema = z.object({
  scores: scoresSchema,
  not_judged: z.array(z.enum(WORD_SCORES)),
  composite: count,
  caveats: z.array(serviceText),
  patterns: z.array(
    z.object({ name: z.enum(PATTERN_NAMES), severity: z.enum(PATTERN_SEVERITIES), explanation: serviceText }),
  ),
});

export function qualityViewOf(opened: OpenedLens, step: StepSummary): z.output<typeof qualityViewSchema> {
  const { scores, composite, patterns } = assessStep(opened);
  const unjudged = unjudgedScores(opened.scope);
  const caveats = unjudged.map((name) => unjudgedNote(name, opened.scope.unjudged[name]!));
  if (step.hasHeldContext) caveats.push("What the provider holds is not scored.");
  return {
    scores: roundedScores(scores),
    not_judged: unjudged,
    composite: rounded(composite),
    caveats,
    patterns: patterns.map(({ name, severity, explanation }) => ({ name, severity, explanation })),
  };
}
