// Analysing a trace takes five queries, so small traces are analysed side by side and share them.
import { NoRoom, Reservation } from "../admission.ts";
import { type ServiceError, toServiceError } from "../errors.ts";
import { withSharedBatches } from "../store/shared-batches.ts";
import type { Store } from "../store/store.ts";
import type { TraceRow } from "../store/traces.ts";

export interface GroupLimits {
  traces: number;
  bytes: number;
  packs: number;
}

const ANALYSED_TOGETHER: GroupLimits = { traces: 25, bytes: 2 ** 20, packs: 100 };

/** A little over 1, since the sum of 25 twenty-fifths is not exact. */
const FULL = 1.000_001;

/** What a stored byte is taken to weigh once it is decompressed. */
const ASSUMED_COMPRESSION = 20;

/** How much of a group a trace takes up, by whichever limit it comes nearest to. A full group is 1. */
function shareOfGroup(trace: TraceRow, most: GroupLimits): number {
  const bytes = trace.request_bytes + ASSUMED_COMPRESSION * trace.stored_bytes;
  return Math.max(1 / most.traces, bytes / most.bytes, trace.pack_count / most.packs);
}

/** `goesAlone` says which traces have a group to themselves, however small they are. */
export function groupsOf<Trace extends TraceRow>(
  traces: Trace[],
  goesAlone: (trace: Trace) => boolean = () => false,
  limits = ANALYSED_TOGETHER,
): Trace[][] {
  const groups: Trace[][] = [];
  let filled = 0;
  for (const trace of traces) {
    const share = goesAlone(trace) ? 1 : shareOfGroup(trace, limits);
    const group = groups.at(-1);
    if (group && filled + share <= FULL) {
      group.push(trace);
      filled += share;
    } else {
      groups.push([trace]);
      filled = share;
    }
  }
  return groups;
}

/**
 * Does `work` for each trace of a group, side by side. Gives each one's result or failure, since one that fails must not
 * stop the others. An unexpected failure is logged.
 */
export async function workOnGroup<Trace, Result>(
  store: Store,
  group: Trace[],
  work: (store: Store, trace: Trace) => Promise<Result>,
): Promise<(Result | ServiceError)[]> {
  async function attempt(through: Store, trace: Trace): Promise<Result | ServiceError> {
    const memory = new Reservation();
    try {
      return await work({ ...through, memory }, trace);
    } catch (error) {
      return toServiceError(error);
    } finally {
      memory.release();
    }
  }

  if (group.length === 1) return [await attempt(store, group[0]!)];
  const shared = withSharedBatches(store);
  const results = await Promise.all(group.map((trace) => attempt(shared, trace)));
  // Content that compresses very well makes a large trace look small. Those that crowded each other out now go in turn.
  for (const [index, trace] of group.entries()) {
    if (results[index] instanceof NoRoom) results[index] = await attempt(store, trace);
  }
  return results;
}
