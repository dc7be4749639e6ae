import type { Entry } from "./entry.ts";
import { MAX_POST_CHARACTERS, MAX_RIDER_WAIT_MS, RIDER_WAIT_MS } from "./limits.ts";

/**
 * How long the waiting entries, oldest first, should go on waiting for a step to leave with. It is zero or less if a step
 * is among them, if they would fill a post by themselves, or if no step is likely to come.
 */
export function waitForStepMs(entries: Entry[], hasOpenCalls: boolean): number {
  const heldBytes = entries.reduce((sum, entry) => sum + entry.heldBytes!, 0);
  if (!entries.length || heldBytes > MAX_POST_CHARACTERS || entries.some((entry) => entry.listName === "steps"))
    return 0;
  const now = Date.now();
  const lastBusyAt = hasOpenCalls ? now : entries.at(-1)!.queuedAt!;
  return Math.min(lastBusyAt + RIDER_WAIT_MS, entries[0]!.queuedAt! + MAX_RIDER_WAIT_MS) - now;
}
