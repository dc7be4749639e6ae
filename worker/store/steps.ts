import type { EntryRef } from "./entries.ts";
import { select, type Store } from "./store.ts";
import type { TraceRow } from "./traces.ts";

export interface StepRow {
  step_id: string;
  started_at: number;
  seq: number;
  agent: string | null;
  sha256: string | null;
  size: number | null;
  base: string | null;
  depth: number | null;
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
  const rows = await select<StepRow>(
    store,
    `SELECT s.* FROM (
       SELECT step_id FROM steps WHERE trace = ?1 ORDER BY started_at, seq, step_id LIMIT ?2 OFFSET ?3
     ) page CROSS JOIN steps s ON s.trace = ?1 AND s.step_id = page.step_id
     ORDER BY s.started_at, s.seq, s.step_id`,
    trace.id,
    limit,
    from,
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
  const rows = await select<StepRow>(
    store,
    `SELECT * FROM steps WHERE trace = ? AND (started_at, seq, step_id) > (?, ?, ?)
     ORDER BY started_at, seq, step_id LIMIT ?`,
    trace.id,
    step.started_at,
    step.seq,
    step.step_id,
    limit,
  );
  return rows.map((row, offset) => ({ ...row, index: step.index + 1 + offset }));
}

export async function stepById(store: Store, trace: TraceRow, stepId: string): Promise<NumberedStep | undefined> {
  const [step] = await select<NumberedStep>(
    store,
    `SELECT s.*, (
       SELECT count(*) FROM steps e
       WHERE e.trace = s.trace AND (e.started_at, e.seq, e.step_id) < (s.started_at, s.seq, s.step_id)
     ) AS "index"
     FROM steps s WHERE s.trace = ? AND s.step_id = ?`,
    trace.id,
    stepId,
  );
  return step;
}

/** A step and the steps behind it, back to a whole request. */
export function chainRows(store: Store, trace: Pick<TraceRow, "id">, stepId: string): Promise<StepRow[]> {
  return select<StepRow>(
    store,
    `WITH RECURSIVE chain AS (
       SELECT * FROM steps WHERE trace = ?1 AND step_id = ?2
       UNION ALL
       SELECT s.* FROM chain CROSS JOIN steps s ON s.trace = ?1 AND s.step_id = chain.base WHERE s.depth < chain.depth
     ) SELECT * FROM chain`,
    trace.id,
    stepId,
  );
}
