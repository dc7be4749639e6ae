// The queue's messages for alerts. As with analysis, the tables are the record of the work and a message only says where to
// look, so one that is lost, repeated or late does no harm.
import * as z from "zod";

export const alertNudgeSchema = z.discriminatedUnion("kind", [
  z.object({
    kind: z.literal("evaluate"),
    project: z.string(),
    /** Set by the cron trigger, for the rules that add up a day's facts. */
    withTotals: z.boolean().optional(),
  }),
  z.object({ kind: z.literal("deliver"), id: z.string() }),
]);
export type AlertNudge = z.output<typeof alertNudgeSchema>;
