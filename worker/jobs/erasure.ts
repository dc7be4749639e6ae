// Deletes the content of erased and expired traces, a bounded piece at a time. They are unreadable from the moment that
// they are marked, so the deleting can be left to any later invocation.
import { askIfReachable } from "../store/each-database.ts";
import { dropTombstones, markExpired, purgeChunk, tracesToPurge } from "../store/erasure.ts";
import type { ProjectDatabase, Store } from "../store/store.ts";
import type { TraceRow } from "../store/traces.ts";
import type { WorkBudget } from "./work-budget.ts";

/** Work on the part of a project that one database holds. */
export interface Upkeep {
  store: Store;
  database: ProjectDatabase;
  budget: WorkBudget;
}

/** Deletes traces that are marked as erased. Returns whether that is done. */
export async function purge({ store, database, budget }: Upkeep, traces: TraceRow[]): Promise<boolean> {
  for (;;) {
    const isDone = await purgeChunk(store, database, traces);
    if (isDone) return true;
    if (budget.isSpent(store)) return false;
  }
}

/** Purges what is marked, and with a `cutoff` what was received before then. Returns whether nothing is left. */
export async function purgeAll(upkeep: Upkeep, cutoff: number | undefined): Promise<boolean> {
  const { store, database, budget } = upkeep;
  for (;;) {
    let marked = await tracesToPurge(database);
    if (marked.length === 0 && cutoff !== undefined) {
      await markExpired(database, cutoff);
      marked = await tracesToPurge(database);
    }
    if (marked.length === 0) return true;
    if (budget.isSpent(store)) return false;
    const isPurged = await purge(upkeep, marked);
    if (!isPurged) return false;
  }
}

/** Erases a closed project's traces in one database. Returns whether that is done. */
export async function clearProject(upkeep: Upkeep): Promise<boolean> {
  const isPurged = await purgeAll(upkeep, Number.MAX_SAFE_INTEGER);
  if (!isPurged) return false;
  return dropTombstones(upkeep.database);
}

/** As `clearProject`, in as many of its databases as are up and the budget allows. The cron trigger does the rest. */
export async function clearEverywhere(store: Store, budget: WorkBudget): Promise<boolean> {
  let isComplete = true;
  // One at a time: side by side, a hundred would each take their next step past the limit on queries.
  for (const database of store.databases) {
    if (budget.isSpent(store)) return false;
    const isCleared = await askIfReachable(store, database, () => clearProject({ store, database, budget }));
    if (!isCleared) isComplete = false;
  }
  return isComplete;
}
