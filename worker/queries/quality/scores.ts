// The four quality scores, as results show them.
import * as z from "zod";
import { SCORE_NAMES } from "../../../sdk/src/core/lens/reports.ts";
import { count, rounded } from "../support/results.ts";

export const scoresSchema = z.object({ coherence: count, density: count, relevance: count, continuity: count });

export const roundedScores = (scores: z.output<typeof scoresSchema>): z.output<typeof scoresSchema> =>
  Object.fromEntries(SCORE_NAMES.map((name) => [name, rounded(scores[name])])) as typeof scores;
