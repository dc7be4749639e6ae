import * as z from "zod";
import { PATTERN_NAMES, SEVERITIES } from "../../../sdk/src/core/lens/reports.ts";
import { assessStep, type StepPattern } from "../../analysis/quality/assess-step.ts";
import type { OpenedLens } from "../../analysis/quality/open-lens.ts";
import { clip } from "../../text.ts";
import type { Renderings } from "../paging/renderings.ts";
import { briefHead, coverageFields, coverageHead } from "../support/coverage-head.ts";
import { defineQuery } from "../support/define-query.ts";
import { Locator } from "../support/locate.ts";
import { capturedText, count, type ResultHead, rounded, serviceText } from "../support/results.ts";
import { lensArguments, lensFields, locateLens, placeFields, withoutTask } from "./locate-lens.ts";
import { roundedScores, scoresSchema } from "./scores.ts";

const LISTED_WEAKEST = 5;
/** A message that scores better than this is not worth a look. */
const WEAK_SCORE = 0.6;

const patternSchema = z.object({
  name: z.enum(PATTERN_NAMES),
  severity: z.enum(SEVERITIES),
  explanation: serviceText.optional(),
  compound: serviceText.optional(),
  remedies: z
    .array(z.object({ action: serviceText, description: serviceText, paths: z.array(serviceText) }))
    .optional(),
});

function patternRenderings(
  pattern: StepPattern,
  places: OpenedLens["places"],
): Renderings<z.output<typeof patternSchema>> {
  const { explanation, compoundContext, remediation } = pattern;
  const brief = { name: pattern.name, severity: pattern.severity };
  const remedies = remediation
    .filter(({ action }) => action !== "dissolve")
    .map(({ action, description, segmentIds }) => ({
      action,
      description,
      paths: segmentIds.flatMap((id) => places.get(id)?.path ?? []),
    }));
  return [() => ({ ...brief, explanation, compound: compoundContext?.compound, remedies }), () => brief];
}

export const assessContextQuery = defineQuery({
  name: "assess_context",
  title: "Assess a context",
  description: [
    "Is this step's context scattered, repetitive, off task, depleted or full? Gives four scores and named patterns.",
  ],
  route: "/traces/:trace_id/steps/:step_index/quality",
  command: "quality",
  pagedLists: ["patterns", "weakest"],
  input: z.object(lensArguments),
  output: z.object({
    ...coverageFields,
    ...lensFields,
    task: capturedText.optional(),
    scores: scoresSchema.describe("From 0 to 1. Higher is better."),
    composite: count,
    patterns: z.array(patternSchema),
    weakest: z.array(z.object({ ...placeFields, tokens: count, coherence: count, density: count, relevance: count })),
    next_cursor: serviceText.nullable(),
  }),

  redacted: withoutTask,

  async run(context, args) {
    const locate = new Locator(context, args);
    const located = await locateLens(context, locate, args);
    const { fields, notes, coverage, task, places, placeOf } = located;
    const report = assessStep(located);
    const pager = locate.pager("assess_context", args.capacity, args.task);
    const brief = {
      ...fields,
      scores: roundedScores(report.scores),
      composite: rounded(report.composite),
      patterns: [],
      weakest: [],
    };
    const fixed = pager.reserve<typeof brief & ResultHead & { task?: string }>(
      { ...coverageHead(coverage, notes), ...brief, task: task && clip(task, 120) },
      { ...briefHead(coverage), ...brief },
    );
    const weakest = report.segments
      .filter(({ composite, segmentId }) => composite < WEAK_SCORE && places.has(segmentId))
      .slice(0, LISTED_WEAKEST);
    return {
      ...fixed,
      patterns: await pager.list(report.patterns, (pattern) => patternRenderings(pattern, places)),
      weakest: await pager.list(weakest, ({ segmentId, tokenCount, coherence, density, relevance }) => [
        () => ({
          ...placeOf(segmentId),
          tokens: tokenCount,
          coherence: rounded(coherence),
          density: rounded(density),
          relevance: rounded(relevance),
        }),
      ]),
      next_cursor: pager.cursor,
    };
  },
});
