// Deletes the content of erased and expired traces, a bounded piece at a time. They are unreadable from the moment that
// they are marked, so the deleting can be left to any later invocation.
import { dropTombstones, markExpired, purgeChunk, tracesToPurge } from "../store/erasure.ts";
import type { Store } from "../store/store.ts";
import type { TraceRow } from "../store/traces.ts";
import { WorkBudget } from "./work-budget.ts";

/** Deletes traces that are marked as erased. Returns whether that is done. */
export async function purge(store: Store, traces: TraceRow[], budget: WorkBudget): Promise<boolean> {
  for (;;) {
    const isDone = await purgeChunk(store, traces);
    if (isDone) return true;
    if (budget.isSpent(store)) return false;
  }
}

/** Purges what is marked, and with a `cutoff` what was received before then. Returns whether nothing is left. */
export async function purgeAll(store: Store, cutoff: number | undefined, budget: WorkBudget): Promise<boolean> {
  for (;;) {
    let marked = await tracesToPurge(store);
    if (marked.length === 0 && cutoff !== undefined) {
      await markExpired(store, cutoff);
      marked = await tracesToPurge(store);
    }
    if (marked.length === 0) return true;
    if (budget.isSpent(store)) return false;
    const isPurged = await purge(store, marked, budget);
    if (!isPurged) return false;
  }
}

/** Erases a closed project's traces. Returns whether that is done. */
export async function clearProject(store: Store, budget: WorkBudget): Promise<boolean> {
  const isPurged = await purgeAll(store, Number.MAX_SAFE_INTEGER, budget);
  if (!isPurged) return false;
  return dropTombstones(store);
}
