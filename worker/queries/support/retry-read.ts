// A read is many storage calls, and a late step or an erasure can come between two of them.
import { ServiceError } from "../../errors.ts";
import type { Store } from "../../store/store.ts";
import { findTrace, type TraceRow } from "../../store/traces.ts";
import type { QueryContext } from "./query-context.ts";

const MAX_TRIES = 3;

async function hasChanged(store: Store, trace: TraceRow): Promise<boolean> {
  const now = await findTrace(store, trace.trace_id);
  return now?.prefix !== trace.prefix || now.revision !== trace.revision;
}

/**
 * Runs `read`, and again if it fails while a trace that it located has changed. Such a read may have mixed rows from
 * before and after the change, so its failure says nothing about the trace.
 */
export async function retryIfTraceChanges<Result>(
  context: QueryContext,
  read: (context: QueryContext) => Promise<Result>,
): Promise<Result> {
  // A read within another is retried as part of that one.
  if (context.located) return read(context);
  for (let tries = 1; ; tries++) {
    const located = new Map<string, TraceRow>();
    try {
      return await read({ ...context, located });
    } catch (error) {
      const changes = await Promise.all([...located.values()].map((trace) => hasChanged(context.store, trace)));
      if (!changes.includes(true)) throw error;
      if (tries < MAX_TRIES && !context.budget.isSpent(context.store)) continue;
      if (error instanceof ServiceError && error.status !== 500) throw error;
      throw new ServiceError("unavailable", "The trace kept changing while it was being read. Try again.");
    }
  }
}
