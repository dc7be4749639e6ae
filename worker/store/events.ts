import type { EntryRef } from "./entries.ts";
import { databaseOf, selectAll, selectOne, type Store } from "./store.ts";
import type { TraceRow } from "./traces.ts";

export type EventKind = "tool_call" | "tag" | "gap" | "feedback";

/** A tool call, tag, gap or verdict. The row holds what is needed to choose it, and its entry holds the rest. */
export interface EventRow extends EntryRef {
  kind: EventKind;
  id: string;
  /** Null if the sender gave none. `seq` is then the order of arrival. */
  started_at: number | null;
  seq: number;
  name: string | null;
  call_id: string | null;
  /** A hash of a tool call's arguments. */
  args: string | null;
  failed: 0 | 1;
  /** Of feedback. */
  step_id: string | null;
  score: number | null;
}

/** A trace's events in time order, those without a time first. */
export async function eventsOf(store: Store, trace: TraceRow, kind?: EventKind): Promise<EventRow[]> {
  if (trace.event_count === 0) return [];
  if (kind === undefined) store.memory.need("eventRows", trace.event_count);
  // One range of the primary key serves both cases: every kind sorts between "" and "~".
  return selectAll<EventRow>(
    databaseOf(store, trace),
    `SELECT kind, id, started_at, seq, name, call_id, args, failed, step_id, score, pack, at FROM events
     WHERE trace = :trace AND kind BETWEEN :firstKind AND :lastKind ORDER BY started_at, seq, id`,
    { trace: trace.id, firstKind: kind ?? "", lastKind: kind ?? "~" },
  );
}

export function toolCallsById(store: Store, trace: TraceRow, ids: string[]): Promise<EventRow[]> {
  return selectAll<EventRow>(
    databaseOf(store, trace),
    `SELECT * FROM events WHERE trace = :trace AND kind = 'tool_call' AND id IN (SELECT value FROM json_each(:ids))`,
    { trace: trace.id, ids: JSON.stringify(ids) },
  );
}

/** The tool calls that began from `from` up to `until`. With no end, also those that have no time. */
export function toolCallsDuring(
  store: Store,
  trace: TraceRow,
  from: number,
  until: number | undefined,
): Promise<EventRow[]> {
  return selectAll<EventRow>(
    databaseOf(store, trace),
    `SELECT * FROM events WHERE trace = :trace AND kind = 'tool_call'
       AND iif(:until IS NULL, coalesce(started_at, :from) >= :from, started_at >= :from AND started_at < :until)
     ORDER BY started_at, seq, id`,
    { trace: trace.id, from, until: until ?? null },
  );
}

export async function hasUntimedCalls(store: Store, trace: TraceRow): Promise<boolean> {
  if (trace.event_count === 0) return false;
  const sql = "SELECT 1 FROM events WHERE trace = :trace AND kind = 'tool_call' AND started_at IS NULL LIMIT 1";
  return (await selectOne(databaseOf(store, trace), sql, { trace: trace.id })) !== undefined;
}
