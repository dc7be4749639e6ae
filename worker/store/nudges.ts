// The messages of the analysis queue. The `chores` table is the record of what is to be done, and a message only says where
// to look. So one that is lost, repeated or late does no harm.
import * as z from "zod";
import type { AlertNudge } from "./alert-nudges.ts";
import type { ProjectDatabase, Store } from "./store.ts";

export const nudgeSchema = z.object({
  project: z.string(),
  /** The database's index in the project. */
  database: z.int().nonnegative(),
  /** The row of `traces` after which to go on, where an earlier invocation ran out of budget. */
  after: z.int().optional(),
});
export type Nudge = z.output<typeof nudgeSchema>;

/** How long after a post its trace is due, so that a burst of posts is analysed once. */
export const SETTLING_MS = 25_000;
/** A nudge arrives this much after the chore that it is sent for is due, and so serves those of the next moments too. */
const SLACK_MS = 6000;
/** This is less than the slack, because the clocks of two machines differ. */
const SERVED_MS = 4000;

/** Returns whether the message was sent. If not, the cron trigger finds the work. */
export async function enqueue(queue: Queue | undefined, message: Nudge | AlertNudge, delayMs = 0): Promise<boolean> {
  if (!queue) return false;
  try {
    await queue.send(message, { delaySeconds: Math.ceil(delayMs / 1000) });
    return true;
  } catch (error) {
    console.warn({ service: "Queues", error: String(error).slice(0, 300) });
    return false;
  }
}

export function nudge(
  { queue }: Store,
  { project, index }: ProjectDatabase,
  { dueInMs = 0, after }: { dueInMs?: number; after?: number } = {},
): Promise<boolean> {
  return enqueue(queue, { project, database: index, after }, dueInMs === 0 ? 0 : dueInMs + SLACK_MS);
}

/** For each project and database: when this isolate last sent a nudge for a post. */
const lastNudges = new Map<string, number>();

export async function nudgeAfterPost(store: Store, database: ProjectDatabase): Promise<void> {
  const key = `${database.index} ${database.project}`;
  const now = Date.now();
  if (now - (lastNudges.get(key) ?? 0) < SERVED_MS) return;
  const isSent = await nudge(store, database, { dueInMs: SETTLING_MS });
  if (isSent) lastNudges.set(key, now);
}
