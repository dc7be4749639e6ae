import type { EntryRef } from "./entries.ts";
import { select, type Store } from "./store.ts";
import type { TraceRow } from "./traces.ts";

export type EventKind = "tool_call" | "tag" | "gap";

/** A tool call, tag or gap. The row holds what is needed to choose it, and its entry holds the rest. */
export interface EventRow extends EntryRef {
  kind: EventKind;
  id: string;
  /** Null if the sender gave none. `seq` is then the order of arrival. */
  started_at: number | null;
  seq: number;
  name: string | null;
  call_id: string | null;
  args: string | null;
  failed: 0 | 1;
}

/** A trace's events in time order, those without a time first. */
export async function eventsOf(store: Store, trace: TraceRow, kind?: EventKind): Promise<EventRow[]> {
  if (trace.event_count === 0) return [];
  return select<EventRow>(
    store,
    `SELECT kind, id, started_at, seq, name, call_id, args, failed, pack, at FROM events
     WHERE trace = ?1 AND kind BETWEEN ?2 AND ?3 ORDER BY started_at, seq, id`,
    trace.id,
    kind ?? "",
    kind ?? "~",
  );
}

export function toolCallsById(store: Store, trace: TraceRow, ids: string[]): Promise<EventRow[]> {
  return select<EventRow>(
    store,
    `SELECT * FROM events WHERE trace = ? AND kind = 'tool_call' AND id IN (SELECT value FROM json_each(?))`,
    trace.id,
    JSON.stringify(ids),
  );
}

/** The tool calls that began from `from` up to `until`. With no end, also those that have no time. */
export function toolCallsDuring(
  store: Store,
  trace: TraceRow,
  from: number,
  until: number | undefined,
): Promise<EventRow[]> {
  return select<EventRow>(
    store,
    `SELECT * FROM events WHERE trace = ?1 AND kind = 'tool_call'
       AND iif(?3 IS NULL, coalesce(started_at, ?2) >= ?2, started_at >= ?2 AND started_at < ?3)
     ORDER BY started_at, seq, id`,
    trace.id,
    from,
    until ?? null,
  );
}

export async function hasUntimedCalls(store: Store, trace: TraceRow): Promise<boolean> {
  const sql = "SELECT 1 FROM events WHERE trace = ? AND kind = 'tool_call' AND started_at IS NULL LIMIT 1";
  return trace.event_count > 0 && (await select(store, sql, trace.id)).length > 0;
}
