// Keeps what analysis derived: totals on the trace's row, and its step summaries in pages.
import type { AgentHealth } from "../analysis/quality/health.ts";
import type { StepSummary } from "../analysis/summary/step-summary.ts";
import type { TraceReport } from "../analysis/summary/totals.ts";
import { LIMITS } from "../limits.ts";
import { compress, decompress } from "./compression.ts";
import { healthLabel, LISTED_LABELS, termOf } from "./labels.ts";
import { forRows, statement, type Statement } from "./statement.ts";
import { ID_SPAN, selectAll, selectOne, type Store, transact } from "./store.ts";
import { ACTIVE_AT, type TraceRow, VISIBLE } from "./traces.ts";

/** A row for each step would be one more write for each step. */
const PAGE_STEPS = 32;

const pack = (value: unknown): string => compress(Buffer.from(JSON.stringify(value))).toString("hex");
const unpack = (hex: string): unknown => JSON.parse(decompress(Buffer.from(hex, "hex")).toString());

/** The row of `upkeep` that says how far `queueOutdated` has come, and for which version. */
const sweepOf = ({ project }: Store): string => `analysed ${project}`;

export interface StoredAnalysis {
  /** The trace as it was when the summaries were read. */
  trace: TraceRow;
  /** By step index. Only the pages that were asked for are filled in. */
  summaries: StepSummary[];
}

/** The pages that hold the summaries of steps `from` to `to`. Undefined if the trace is gone. */
export async function loadAnalysis(
  store: Store,
  { id, prefix }: TraceRow,
  from = 0,
  to: number = LIMITS.traceSteps,
): Promise<StoredAnalysis | undefined> {
  const rowOf = (step: number): number => id * ID_SPAN + Math.floor(step / PAGE_STEPS);
  const [[trace], pages] = await transact<[TraceRow[], { data: string }[]]>(store, [
    statement(`SELECT * FROM traces t WHERE id = :id AND prefix = :prefix AND ${VISIBLE}`, { id, prefix }),
    statement("SELECT hex(data) AS data FROM analysis WHERE id BETWEEN :first AND :last ORDER BY id", {
      first: rowOf(from),
      last: rowOf(to),
    }),
  ]);
  const summaries: StepSummary[] = [];
  summaries.length = from - (from % PAGE_STEPS);
  for (const page of pages) summaries.push(...(unpack(page.data) as StepSummary[]));
  return trace && { trace, summaries };
}

export interface AnalysisResult {
  version: string;
  report: TraceReport;
  health: AgentHealth[];
  summaries: StepSummary[];
  /** How many of the summaries are already stored. */
  kept: number;
  finished: boolean;
}

/**
 * Stores a result, unless another was stored since `trace` was read. If the trace has changed since then, it stays marked
 * as changed from the earliest step that any change since the last save affects. Returns whether it was stored.
 */
export async function saveAnalysis(store: Store, trace: TraceRow, result: AnalysisResult): Promise<boolean> {
  const { summaries, report, finished } = result;
  const first = trace.id * ID_SPAN;
  const pages: [number, string][] = [];
  for (let page = Math.floor(result.kept / PAGE_STEPS); page * PAGE_STEPS < summaries.length; page++) {
    pages.push([first + page, pack(summaries.slice(page * PAGE_STEPS, (page + 1) * PAGE_STEPS))]);
  }

  const unsaved = "t.id = :trace AND t.prefix = :prefix AND t.saves = :saves AND t.erased_at IS NULL";
  const guard = `EXISTS (SELECT 1 FROM traces t WHERE ${unsaved})`;
  const asRead = { trace: trace.id, prefix: trace.prefix, saves: trace.saves, revision: trace.revision };
  const health = healthLabel(report.hasAnomalies);
  const statements: Statement[] = [
    ...forRows(
      `INSERT OR REPLACE INTO analysis (id, data) SELECT value ->> 0, unhex(value ->> 1) FROM json_each(:rows) WHERE ${guard}`,
      pages,
      asRead,
    ),
    statement(`DELETE FROM analysis WHERE id >= :firstUnused AND id < (:trace + 1) * ${ID_SPAN} AND ${guard}`, {
      ...asRead,
      firstUnused: first + Math.ceil(summaries.length / PAGE_STEPS),
    }),
    statement(
      `INSERT INTO labels (trace, kind, key, value, project, term, active_at)
       SELECT t.id, 'health', '""', :value, t.project, :term, ${ACTIVE_AT} FROM traces t WHERE ${unsaved}
       ON CONFLICT DO UPDATE SET value = :value, term = :term WHERE term <> :term`,
      { ...asRead, value: JSON.stringify(health.value), term: termOf(health) },
    ),
    statement(
      finished
        ? `DELETE FROM chores WHERE task = 'analyse' AND project = :project AND trace = :trace
           AND EXISTS (SELECT 1 FROM traces t WHERE ${unsaved} AND t.revision = :revision)`
        : `INSERT OR IGNORE INTO chores (task, project, trace) SELECT 'analyse', :project, :trace WHERE ${guard}`,
      { ...asRead, project: store.project },
    ),
    // A sweep for another version may have passed this trace already, so it starts again.
    statement("DELETE FROM upkeep WHERE name = :name AND value ->> 0 <> :version", {
      name: sweepOf(store),
      version: result.version,
    }),
    // Last, since it ends what the others test.
    statement(
      `UPDATE traces AS t SET changed_from = iif(revision = :revision, :changedFrom, unsaved_from),
         saves = saves + 1, unsaved_from = NULL, listed = ${LISTED_LABELS},
         analysis_version = :version, has_anomalies = :hasAnomalies,
         total_tokens = :totalTokens, total_cost_usd = :totalCost, health = :health
       WHERE ${unsaved} RETURNING id`,
      {
        ...asRead,
        // Unfinished work resumes after the summaries that are stored, whatever their time.
        changedFrom: finished ? null : Number.MAX_SAFE_INTEGER,
        version: result.version,
        hasAnomalies: Number(report.hasAnomalies),
        totalTokens: report.totalTokens,
        totalCost: report.totalCost,
        health: JSON.stringify(result.health),
      },
    ),
  ];
  return (await transact(store, statements)).at(-1)!.length > 0;
}

/** The project's traces that wait for analysis, from the row `before` backwards. */
export function tracesToAnalyse(store: Store, before: number, limit: number): Promise<TraceRow[]> {
  return selectAll<TraceRow>(
    store,
    `SELECT t.* FROM chores c CROSS JOIN traces t ON t.id = c.trace
     WHERE c.task = 'analyse' AND c.project = :project AND c.trace < :before AND ${VISIBLE}
     ORDER BY c.trace DESC LIMIT :limit`,
    { project: store.project, before, limit },
  );
}

const SWEPT_AT_A_TIME = 2000;

/** Queues some of the traces that another version analysed. Returns whether all have been looked at. */
export async function queueOutdated(store: Store, version: string): Promise<boolean> {
  const name = sweepOf(store);
  const row = await selectOne<{ value: string }>(store, "SELECT value FROM upkeep WHERE name = :name", { name });
  const [swept, place] = JSON.parse(row?.value ?? "[]") as [string?, (number | null)?];
  if (swept === version && place === null) return true;
  const after = swept === version ? (place ?? 0) : 0;
  const parameters = { project: store.project, name, version, after };
  const page = `SELECT * FROM traces WHERE id > :after ORDER BY id LIMIT ${SWEPT_AT_A_TIME}`;
  const [, , [saved]] = await transact<[never[], never[], { value: string }[]]>(store, [
    statement(
      `INSERT OR IGNORE INTO chores (task, project, trace) SELECT 'analyse', project, id FROM (${page})
       WHERE project = :project AND analysis_version <> :version AND erased_at IS NULL`,
      parameters,
    ),
    // Those that were queued for a version since given up need nothing.
    statement(
      `DELETE FROM chores WHERE task = 'analyse' AND project = :project
       AND trace IN (SELECT id FROM (${page}) WHERE analysis_version = :version AND changed_from IS NULL)`,
      parameters,
    ),
    statement(
      `INSERT OR REPLACE INTO upkeep (name, value)
       SELECT :name, json_array(:version, iif(count(*) = ${SWEPT_AT_A_TIME}, max(id), NULL)) || '' FROM (${page}) RETURNING value`,
      parameters,
    ),
  ]);
  return saved?.value.endsWith("null]") === true;
}
