// How feedback is shown in results: added up, and verdict by verdict.
import * as z from "zod";
import type { FeedbackTotals } from "../../analysis/facts/feedback.ts";
import type { StepSummary } from "../../analysis/summary/step-summary.ts";
import { skipDamage } from "../../reading/damage.ts";
import type { FeedbackHeader } from "../../store/entries.ts";
import type { EventRow } from "../../store/events.ts";
import type { PackReader } from "../../store/pack-reader.ts";
import { clip } from "../../text.ts";
import { isoTime } from "../../time.ts";
import type { Section } from "../paging/pager.ts";
import { amount, capturedText, count, rounded, serviceText } from "../support/results.ts";

export const feedbackTotalsSchema = z.object({ count, negative: count, mean_score: amount });

/** Undefined if there is none. */
export function shownFeedback(totals: FeedbackTotals | undefined): z.output<typeof feedbackTotalsSchema> | undefined {
  if (!totals?.feedback) return undefined;
  const meanScore = totals.scores > 0 ? rounded(totals.score_sum / totals.scores) : null;
  return { count: totals.feedback, negative: totals.negative_scores, mean_score: meanScore };
}

export const verdictSchema = z.object({
  id: serviceText,
  started_at: serviceText.describe("When it was given."),
  step_id: serviceText.optional(),
  step_index: count.optional().describe("Absent if it is about the whole trace, or a step that is not stored."),
  score: count.optional(),
  comment: capturedText.optional(),
  shortened: z.literal(true).optional().describe("A larger page has the whole comment."),
  damaged: z.literal(true).optional().describe("Its stored comment, if it had one, fails its checks."),
});

const SHORT_COMMENT = 200;
/** Each post of feedback has a pack of its own, so they are fetched this many at a time. */
const FETCHED = 50;

export function feedbackSection(
  packs: PackReader,
  rows: EventRow[],
  summaries: StepSummary[],
): Section<z.output<typeof verdictSchema>> {
  const stepIndexes = new Map<string | null, number>(summaries.map(({ id }, index) => [id, index]));
  let fetchedUpTo = 0;
  return {
    length: rows.length,
    async renderings(index) {
      if (index >= fetchedUpTo) {
        fetchedUpTo = index + FETCHED;
        await packs.prefetch(rows.slice(index, fetchedUpTo).map(({ pack }) => pack));
      }
      const row = rows[index]!;
      const verdict = {
        id: row.id,
        started_at: isoTime(row.started_at ?? 0),
        step_id: row.step_id ?? undefined,
        step_index: stepIndexes.get(row.step_id),
        score: row.score ?? undefined,
      };
      const entry = await packs.read<FeedbackHeader>(row).catch(skipDamage);
      if (!entry) return [() => ({ ...verdict, damaged: true })];
      const { comment } = entry.header;
      if (comment === undefined) return [() => verdict];
      return [
        () => ({ ...verdict, comment }),
        () => ({ ...verdict, comment: clip(comment, SHORT_COMMENT), shortened: true }),
        () => ({ ...verdict, shortened: true }),
      ];
    },
  };
}
