import type { EntryRef } from "./entries.ts";
import { databaseOf, selectAll, selectOne, type Store } from "./store.ts";
import type { TraceRow } from "./traces.ts";

export interface StepRow {
  step_id: string;
  started_at: number;
  seq: number;
  agent: string | null;
  sha256: string | null;
  size: number | null;
  /** The step whose request this one copies from. */
  base: string | null;
  /** How many deltas have followed a whole request. Null if the request was omitted. */
  depth: number | null;
  /** How many bytes a rebuild of the request reads. */
  chain_bytes: number;
  request_pack: number;
  request_at: number;
  response_pack: number | null;
  response_at: number | null;
  complete: 0 | 1;
}

/** A step with its number, which holds only until an earlier step arrives late. */
export type NumberedStep = StepRow & { index: number };

export type StepOrder = Pick<StepRow, "started_at" | "seq" | "step_id">;

/** Ids tie-break in the order of their UTF-8 bytes, as SQLite compares them. */
export const isEarlier = (a: StepOrder, b: StepOrder): boolean =>
  (a.started_at - b.started_at || a.seq - b.seq || Buffer.from(a.step_id).compare(Buffer.from(b.step_id))) < 0;

export const requestRef = (step: StepRow): EntryRef => ({ pack: step.request_pack, at: step.request_at });

export const responseRef = ({ response_pack: pack, response_at: at }: StepRow): EntryRef | undefined =>
  pack === null || at === null ? undefined : { pack, at };

export const packsOf = (steps: StepRow[]): number[] =>
  steps.flatMap((step) => [step.request_pack, step.response_pack ?? step.request_pack]);

/** Up to `limit` steps from number `from` on. The offset is counted in the narrow index, not in the table. */
export async function stepsFrom(store: Store, trace: TraceRow, from: number, limit: number): Promise<NumberedStep[]> {
  const rows = await selectAll<StepRow>(
    databaseOf(store, trace),
    `SELECT s.* FROM (
       SELECT step_id FROM steps WHERE trace = :trace ORDER BY started_at, seq, step_id LIMIT :limit OFFSET :from
     ) page CROSS JOIN steps s ON s.trace = :trace AND s.step_id = page.step_id
     ORDER BY s.started_at, s.seq, s.step_id`,
    { trace: trace.id, limit, from },
  );
  return rows.map((row, offset) => ({ ...row, index: from + offset }));
}

/** Up to `limit` steps that follow `step`, at a cost that does not depend on how many come before. */
export async function stepsAfter(
  store: Store,
  trace: TraceRow,
  step: NumberedStep,
  limit: number,
): Promise<NumberedStep[]> {
  const rows = await selectAll<StepRow>(
    databaseOf(store, trace),
    `SELECT * FROM steps WHERE trace = :trace AND (started_at, seq, step_id) > (:startedAt, :seq, :stepId)
     ORDER BY started_at, seq, step_id LIMIT :limit`,
    { trace: trace.id, startedAt: step.started_at, seq: step.seq, stepId: step.step_id, limit },
  );
  return rows.map((row, offset) => ({ ...row, index: step.index + 1 + offset }));
}

export async function stepById(store: Store, trace: TraceRow, stepId: string): Promise<NumberedStep | undefined> {
  return selectOne<NumberedStep>(
    databaseOf(store, trace),
    `SELECT s.*, (
       SELECT count(*) FROM steps e
       WHERE e.trace = s.trace AND (e.started_at, e.seq, e.step_id) < (s.started_at, s.seq, s.step_id)
     ) AS "index"
     FROM steps s WHERE s.trace = :trace AND s.step_id = :stepId`,
    { trace: trace.id, stepId },
  );
}

/** A step and its bases, back to a whole request. */
export function chainRows(store: Store, trace: Pick<TraceRow, "id" | "database">, stepId: string): Promise<StepRow[]> {
  return selectAll<StepRow>(
    databaseOf(store, trace),
    `WITH RECURSIVE chain AS (
       SELECT * FROM steps WHERE trace = :trace AND step_id = :stepId
       UNION ALL
       SELECT s.* FROM chain CROSS JOIN steps s ON s.trace = :trace AND s.step_id = chain.base WHERE s.depth < chain.depth
     ) SELECT * FROM chain`,
    { trace: trace.id, stepId },
  );
}
