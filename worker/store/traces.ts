import type { FeedbackTotals } from "../analysis/facts/feedback.ts";
import type { AgentHealth } from "../analysis/quality/health.ts";
import { holderOf } from "./homes.ts";
import type { SqlParameters } from "./statement.ts";
import { type ProjectDatabase, selectAll, type Store } from "./store.ts";

/** A row of `traces`. The first migration explains the columns. */
export interface TraceRow {
  /** Unique only within its database. */
  id: number;
  /** No column: the index of the database that it was read from. */
  database: number;
  trace_id: string;
  prefix: string;
  received_at: number;
  erased_at: number | null;
  first_step_at: number | null;
  last_step_at: number | null;
  step_count: number;
  event_count: number;
  pack_count: number;
  request_bytes: number;
  stored_bytes: number;
  revision: number;
  changed_from: number | null;
  saves: number;
  analysis_version: string | null;
  has_anomalies: 0 | 1 | null;
  total_tokens: number | null;
  total_cost_usd: number | null;
  health: string | null;
  listed: string | null;
  fact_hours: string | null;
  feedback: string | null;
  /** Whether its analysis has a row for the trace summary. */
  has_trace_summary: 0 | 1;
}

/** The type makes sure that no field of a TraceRow is forgotten. */
const COLUMNS: Record<Exclude<keyof TraceRow, "database">, true> = {
  id: true,
  trace_id: true,
  prefix: true,
  received_at: true,
  erased_at: true,
  first_step_at: true,
  last_step_at: true,
  step_count: true,
  event_count: true,
  pack_count: true,
  request_bytes: true,
  stored_bytes: true,
  revision: true,
  changed_from: true,
  saves: true,
  analysis_version: true,
  has_anomalies: true,
  total_tokens: true,
  total_cost_usd: true,
  health: true,
  listed: true,
  fact_hours: true,
  feedback: true,
  has_trace_summary: true,
};

/** SQL for the TraceRow of a row `t`. Use it in place of `t.*`, which would also fetch the large `chunk_index`. */
export const TRACE_COLUMNS = Object.keys(COLUMNS)
  .map((name) => `t.${name}`)
  .join(", ");

/**
 * SQL for whether a row `t` of traces may be shown. The row is made before the first record is stored, at revision 0, and
 * stays as a tombstone after erasure.
 */
export const VISIBLE = "t.erased_at IS NULL AND t.revision > 0";

/**
 * SQL for the last activity of a row `t`, by which traces are listed. It is never later than the arrival of the trace's
 * last record. Otherwise one step from a sender with a wrong clock would head every listing until its date had come.
 */
export const ACTIVE_AT = "min(coalesce(t.last_step_at, t.received_at), t.updated_at)";

export const agentHealthOf = ({ health }: TraceRow): AgentHealth[] => JSON.parse(health ?? "[]") as AgentHealth[];

export const feedbackOf = ({ feedback }: TraceRow): FeedbackTotals | undefined =>
  feedback === null ? undefined : (JSON.parse(feedback) as FeedbackTotals);

/** Gives rows of `traces` the database that they were read from. */
export const readFrom = <Row extends TraceRow>({ index }: ProjectDatabase, rows: Row[]): Row[] =>
  rows.map((row) => ({ ...row, database: index }));

/** Runs a SELECT that gives rows of `traces`. It may use `:project`. */
export async function selectTraces<Row extends TraceRow = TraceRow>(
  database: ProjectDatabase,
  sql: string,
  parameters?: SqlParameters,
): Promise<Row[]> {
  return readFrom(database, await selectAll<Row>(database, sql, { project: database.project, ...parameters }));
}

/** The trace with this id, if this database has it and it may be shown. */
export async function selectVisible(database: ProjectDatabase, traceId: string): Promise<TraceRow | undefined> {
  const sql = `SELECT ${TRACE_COLUMNS} FROM traces t WHERE project = :project AND trace_id = :traceId AND ${VISIBLE}`;
  const [trace] = await selectTraces(database, sql, { traceId });
  return trace;
}

export async function findTrace(store: Store, traceId: string): Promise<TraceRow | undefined> {
  const database = await holderOf(store, traceId);
  return database && selectVisible(database, traceId);
}

/** Where a trace's objects are in R2. A key holds the row's id, so that orphans can be found without an index. */
export const folderOf = ({ project }: Store, { id, prefix }: Pick<TraceRow, "id" | "prefix">): string =>
  `${project}/${id}-${prefix}/`;

/** Null if the trace has no chunk index, or does not exist. */
export async function findChunkIndex(store: Store, traceId: string): Promise<string | null> {
  const database = await holderOf(store, traceId);
  if (!database) return null;
  const sql = `SELECT chunk_index FROM traces t WHERE project = :project AND trace_id = :traceId AND ${VISIBLE}`;
  const [row] = await selectAll<{ chunk_index: string | null }>(database, sql, { project: store.project, traceId });
  return row?.chunk_index ?? null;
}
