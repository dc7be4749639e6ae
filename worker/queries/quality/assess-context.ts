import * as z from "zod";
import { PATTERN_NAMES, type PatternName, SEVERITIES } from "../../../sdk/src/core/lens/reports.ts";
import { clip } from "../../text.ts";
import { defineQuery } from "../support/define-query.ts";
import { Locator } from "../support/locate.ts";
import { captured, count, own, resultFields, resultHead } from "../support/results.ts";
import {
  lensArguments,
  lensFields,
  locateLens,
  placeFields,
  rounded,
  roundedScores,
  scoresSchema,
  withoutTask,
} from "./locate-lens.ts";

const WEAKEST = 5;
/** A message that scores better than this is not worth a look. */
const WEAK = 0.6;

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
    ...resultFields,
    ...lensFields,
    task: captured.optional(),
    scores: scoresSchema.describe("From 0 to 1. Higher is better."),
    composite: count,
    patterns: z.array(
      z.object({
        name: z.enum(PATTERN_NAMES),
        severity: z.enum(SEVERITIES),
        explanation: own.optional(),
        compound: own.optional(),
        remedies: z.array(z.object({ action: own, description: own, paths: z.array(own) })).optional(),
      }),
    ),
    weakest: z.array(z.object({ ...placeFields, tokens: count, coherence: count, density: count, relevance: count })),
    next_cursor: own.nullable(),
  }),

  redacted: withoutTask,

  async run(context, args) {
    const locate = new Locator(context, args);
    const { lens, fields, notes, task, places, placeOf } = await locateLens(context, locate, args);
    const report = lens.assess();
    const pager = locate.pager("assess_context", args.capacity, args.task);
    const brief = {
      ...fields,
      scores: roundedScores(report.windowScores!),
      composite: rounded(report.composite!),
      patterns: [],
      weakest: [],
    };
    const frame = pager.frame<typeof brief & ReturnType<typeof resultHead> & { task?: string }>(
      { ...resultHead(undefined, notes), ...brief, task: task && clip(task, 120) },
      { ...resultHead(undefined), ...brief },
    );
    const weakest = report.segments
      .filter(({ composite, segmentId }) => composite < WEAK && places.has(segmentId))
      .slice(0, WEAKEST);
    return {
      ...frame,
      patterns: await pager.list(
        report.patterns.patterns,
        ({ name, severity, explanation, compoundContext, remediation }) => {
          const head = { name: name as PatternName, severity };
          const remedies = remediation
            .filter(({ action }) => action !== "dissolve")
            .map(({ action, description, segmentIds }) => ({
              action,
              description,
              paths: segmentIds.flatMap((id) => places.get(id)?.path ?? []),
            }));
          return [() => ({ ...head, explanation, compound: compoundContext?.compound, remedies }), () => head];
        },
      ),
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
