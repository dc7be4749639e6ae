import type { AgentHealth } from "../analysis/quality/health.ts";
import { select, type Store } from "./store.ts";

export interface TraceRow {
  id: number;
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
}

/** For a row `t` of traces. Its row is made before its first record is stored, and outlives its erasure. */
export const VISIBLE = "t.erased_at IS NULL AND t.revision > 0";
export const ACTIVE_AT = "coalesce(t.last_step_at, t.received_at)";

export const agentHealthOf = ({ health }: TraceRow): AgentHealth[] => JSON.parse(health ?? "[]") as AgentHealth[];

export async function findTrace(store: Store, traceId: string): Promise<TraceRow | undefined> {
  const sql = `SELECT * FROM traces t WHERE project = ? AND trace_id = ? AND ${VISIBLE}`;
  return (await select<TraceRow>(store, sql, store.project, traceId))[0];
}

/** Where a trace's objects are in R2. The key leads back to the row, so that orphans can be told without an index. */
export const folderOf = ({ project }: Store, { id, prefix }: Pick<TraceRow, "id" | "prefix">): string =>
  `${project}/${id}-${prefix}/`;
