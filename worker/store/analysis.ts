// Keeps what analysis derived: totals on the trace's row, and its step summaries in pages.
import type { TraceFacts } from "../analysis/facts/facts.ts";
import type { AgentHealth } from "../analysis/quality/health.ts";
import type { StepSummary } from "../analysis/summary/step-summary.ts";
import type { TraceTotals } from "../analysis/summary/totals.ts";
import type { TraceAnalysis, TraceSummary } from "../analysis/summary/trace-summary.ts";
import { LIMITS } from "../limits.ts";
import { sweepOf } from "./analysis-chores.ts";
import { compress, decompress } from "./compression.ts";
import { factHoursOf, feedbackColumn, replaceFacts } from "./facts.ts";
import { healthLabel, LISTED_LABELS, termOf } from "./labels.ts";
import { forRows, statement, type Statement } from "./statement.ts";
import { databaseOf, ID_SPAN, type Store, transact } from "./store.ts";
import { ACTIVE_AT, readFrom, TRACE_COLUMNS, type TraceRow, VISIBLE } from "./traces.ts";

/** Step summaries are stored this many to a row. A row for each would be one more write for each step. */
const PAGE_STEPS = 32;
/** The number of the row that holds the trace's own summary. No trace has as many pages. */
const TRACE_SUMMARY_ROW = ID_SPAN - 1;

/** A `changed_from` that keeps every stored summary: analysis goes on after the last one, whatever its time. */
export const AFTER_LAST_STEP = Number.MAX_SAFE_INTEGER - 1;
/** The `changed_from` of feedback, which alters nothing that analysis reads from steps. Any other change lowers it. */
export const NO_STEP = Number.MAX_SAFE_INTEGER;

const encode = (value: unknown): string => compress(Buffer.from(JSON.stringify(value))).toString("hex");

/** Undefined if the row is damaged. */
function decode(hex: string): unknown {
  try {
    return JSON.parse(decompress(Buffer.from(hex, "hex")).toString());
  } catch {
    return undefined;
  }
}

const pageOf = (step: number): number => Math.floor(step / PAGE_STEPS);

export interface StoredAnalysis extends TraceAnalysis {
  /** The trace as it was when the summaries were read. */
  trace: TraceRow;
}

/** Step indexes, both included. */
export interface StepRange {
  first: number;
  last: number;
}

interface AnalysisRow {
  id: number;
  data: string;
}

/** The summaries in the pages that were read for `range`. Undefined if a page is damaged or missing. */
function summariesIn(pages: AnalysisRow[], trace: TraceRow, range: StepRange): StepSummary[] | undefined {
  const summaries: StepSummary[] = [];
  summaries.length = pageOf(range.first) * PAGE_STEPS;
  for (const { id, data } of pages) {
    const page = decode(data);
    const followsOn = (id % ID_SPAN) * PAGE_STEPS === summaries.length;
    if (!Array.isArray(page) || !followsOn) return undefined;
    summaries.push(...(page as StepSummary[]));
  }
  // A trace that has changed can have more steps than summaries. Analysis then goes on after the last one that is here.
  const expected = trace.changed_from === null ? Math.min(trace.step_count, range.last + 1) : 0;
  return summaries.length < expected ? undefined : summaries;
}

/**
 * `summaries` has holes for the pages that hold no step of `range`. Undefined if the trace is gone. If rows are damaged,
 * the trace is given as one that was never analysed, so that they are made again from its content.
 */
export async function loadAnalysis(
  store: Store,
  known: TraceRow,
  range: StepRange = { first: 0, last: LIMITS.traceSteps },
): Promise<StoredAnalysis | undefined> {
  const { id, prefix } = known;
  store.memory.need("stepSummaries", Math.min(known.step_count, range.last - range.first + PAGE_STEPS));
  const database = databaseOf(store, known);
  const firstRow = id * ID_SPAN;
  const readRows = (first: number, last: number): Statement =>
    statement("SELECT id, hex(data) AS data FROM analysis WHERE id BETWEEN :first AND :last ORDER BY id", {
      first: firstRow + first,
      last: firstRow + last,
    });
  const [traces, pages, [wholeTrace]] = await transact<[TraceRow[], AnalysisRow[], AnalysisRow[]]>(database, [
    statement(`SELECT ${TRACE_COLUMNS} FROM traces t WHERE id = :id AND prefix = :prefix AND ${VISIBLE}`, {
      id,
      prefix,
    }),
    readRows(pageOf(range.first), pageOf(range.last)),
    readRows(TRACE_SUMMARY_ROW, TRACE_SUMMARY_ROW),
  ]);
  const [trace] = readFrom(database, traces);
  if (!trace) return undefined;
  const summaries = summariesIn(pages, trace, range);
  const traceSummary = wholeTrace ? (decode(wholeTrace.data) as TraceSummary | undefined) : {};
  const isSummaryLost = trace.has_trace_summary === 1 && !wholeTrace;
  if (summaries && traceSummary && !isSummaryLost) return { trace, summaries, traceSummary };
  return { trace: { ...trace, analysis_version: null }, summaries: [], traceSummary: {} };
}

export interface AnalysisResult extends TraceAnalysis {
  version: string;
  totals: TraceTotals;
  health: AgentHealth[];
  facts: TraceFacts;
  /** How many of the summaries are already stored. */
  unchangedSteps: number;
  finished: boolean;
}

/** Most traces have nothing to say of their whole, and then cost no row. */
const needsRow = (summary: TraceSummary): boolean => Object.values(summary).some((value) => value !== undefined);

/** The rows that a result changes, each as its id and its data. */
function rowsOf(trace: TraceRow, { summaries, traceSummary, unchangedSteps }: AnalysisResult): [number, string][] {
  const firstRow = trace.id * ID_SPAN;
  const rows: [number, string][] = [];
  for (let page = pageOf(unchangedSteps); page * PAGE_STEPS < summaries.length; page++) {
    rows.push([firstRow + page, encode(summaries.slice(page * PAGE_STEPS, (page + 1) * PAGE_STEPS))]);
  }
  if (needsRow(traceSummary)) rows.push([firstRow + TRACE_SUMMARY_ROW, encode(traceSummary)]);
  return rows;
}

/**
 * Stores a result, unless another was stored since `trace` was read. If the trace has changed since then, it stays marked
 * as changed from the earliest step that any change since the last save affects. Returns whether it was stored.
 */
export async function saveAnalysis(store: Store, trace: TraceRow, result: AnalysisResult): Promise<boolean> {
  const { summaries, totals, finished } = result;
  const unsaved = "t.id = :trace AND t.prefix = :prefix AND t.saves = :saves AND t.erased_at IS NULL";
  const guard = `EXISTS (SELECT 1 FROM traces t WHERE ${unsaved})`;
  const asRead = { trace: trace.id, prefix: trace.prefix, saves: trace.saves, revision: trace.revision };
  const health = healthLabel(totals.hasAnomalies);
  const statements: Statement[] = [
    // This takes the old trace summary too, with any pages past the last.
    statement(`DELETE FROM analysis WHERE id >= :firstUnused AND id < (:trace + 1) * ${ID_SPAN} AND ${guard}`, {
      ...asRead,
      firstUnused: trace.id * ID_SPAN + Math.ceil(summaries.length / PAGE_STEPS),
    }),
    ...forRows(
      `INSERT OR REPLACE INTO analysis (id, data) SELECT value ->> 0, unhex(value ->> 1) FROM json_each(:rows) WHERE ${guard}`,
      rowsOf(trace, result),
      asRead,
    ),
    ...replaceFacts(result.facts, trace, { sql: guard, parameters: { ...asRead, project: store.project } }),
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
      name: sweepOf(store.project),
      version: result.version,
    }),
    // This comes last, because raising `saves` makes the guard of the other statements false.
    statement(
      `UPDATE traces AS t SET changed_from = iif(revision = :revision, :changedFrom, unsaved_from),
         saves = saves + 1, unsaved_from = NULL, listed = ${LISTED_LABELS},
         analysis_version = :version, has_anomalies = :hasAnomalies, has_trace_summary = :hasTraceSummary,
         total_tokens = :totalTokens, total_cost_usd = :totalCost, health = :health, fact_hours = :factHours,
         feedback = :feedback
       WHERE ${unsaved} RETURNING id`,
      {
        ...asRead,
        changedFrom: finished ? null : AFTER_LAST_STEP,
        version: result.version,
        hasAnomalies: Number(totals.hasAnomalies),
        hasTraceSummary: Number(needsRow(result.traceSummary)),
        totalTokens: totals.totalTokens,
        totalCost: totals.totalCost,
        health: JSON.stringify(result.health),
        factHours: factHoursOf(result.facts),
        feedback: feedbackColumn(result.facts),
      },
    ),
  ];
  return (await transact(databaseOf(store, trace), statements)).at(-1)!.length > 0;
}
