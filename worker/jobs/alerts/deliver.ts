// Sends the messages that evaluations have recorded, and tries again those that fail.
import { claimMessage, recordAttempt } from "../../store/alert-events.ts";
import { enqueue } from "../../store/nudges.ts";
import type { Database } from "../../store/store.ts";
import { postWebhook } from "./webhook.ts";

/** The wait after each attempt but the last. The shortest is longer than an attempt can take, so two never overlap. */
const WAITS_MS = [0.5, 2, 10, 30, 120, 240, 480].map((minutes) => minutes * 60_000);

/** Makes one attempt, if the message is due and no other invocation has taken it up. Returns whether an attempt failed. */
export async function deliver(
  directory: Database,
  queue: Queue | undefined,
  id: string,
  now: number,
): Promise<boolean> {
  const message = await claimMessage(directory, id, now, WAITS_MS);
  if (!message) return false;
  const failure = await postWebhook(message, id, message.body);
  if (failure === undefined) {
    await recordAttempt(directory, id, "delivered", null);
    return false;
  }
  const waitMs = WAITS_MS[message.attempts - 1];
  await recordAttempt(directory, id, waitMs === undefined ? "failed" : "pending", failure);
  // The extra seconds are for a machine whose clock is behind this one's, and would find the message not yet due.
  if (waitMs !== undefined) await enqueue(queue, { kind: "deliver", id }, waitMs + 2000);
  return true;
}
