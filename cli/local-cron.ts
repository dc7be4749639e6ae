// Fires the Worker's cron trigger, which `wrangler dev` does not do by itself.
import { setTimeout as sleep } from "node:timers/promises";

const PERIOD_MS = 60_000;

/**
 * The local queue is in memory, so a restart loses its messages, and only the cron trigger finds the traces that they stood
 * for. It passes over those that are not due yet. One that was being analysed at the shutdown is due within a minute, so for
 * that long the trigger fires more often.
 */
const RECOVERY_MS = 60_000;
const RECOVERY_PERIOD_MS = 3000;

/** Fires at once, and then until `signal` is aborted. */
export async function fireCron(url: string, signal: AbortSignal): Promise<void> {
  const startedAt = performance.now();
  while (!signal.aborted) {
    // A run that fails is made up for by the next.
    await fetch(`${url}/cdn-cgi/local/scheduled`, { signal })
      .then((response) => response.text())
      .catch(() => {});
    const isRecovering = performance.now() - startedAt < RECOVERY_MS;
    await sleep(isRecovering ? RECOVERY_PERIOD_MS : PERIOD_MS, undefined, { ref: false });
  }
}
