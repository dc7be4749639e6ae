// What a step's page says of its context's quality.
import * as z from "zod";
import {
  PATTERN_NAMES,
  type PatternName,
  SEVERITIES as PATTERN_SEVERITIES,
} from "../../../sdk/src/core/lens/reports.ts";
import type { OpenedLens } from "../../analysis/quality/open-lens.ts";
import type { StepSummary } from "../../analysis/summary/step-summary.ts";
import { roundedScores, scoresSchema } from "../quality/scores.ts";
import { count, rounded, serviceText } from "../support/results.ts";

export const qualityViewSchema = z.object({
  scores: scoresSchema,
  composite: count,
  caveats: z.array(serviceText),
  patterns: z.array(
    z.object({ name: z.enum(PATTERN_NAMES), severity: z.enum(PATTERN_SEVERITIES), explanation: serviceText }),
  ),
});

export function qualityViewOf(opened: OpenedLens, step: StepSummary): z.output<typeof qualityViewSchema> | undefined {
  const report = opened.lens.assess();
  if (!report.windowScores) return undefined;
  return {
    scores: roundedScores(report.windowScores),
    composite: rounded(report.composite!),
    caveats: [
      opened.task === undefined && "No user request says enough to be the task, so relevance is not judged.",
      opened.isShort && "With so few messages, coherence and relevance say little.",
      step.hasHeldContext === true && "What the provider holds is not scored.",
    ].filter((caveat) => caveat !== false),
    patterns: report.patterns.patterns.map(({ name, severity, explanation }) => ({
      name: name as PatternName,
      severity,
      explanation,
    })),
  };
}
