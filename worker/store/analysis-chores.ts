// The traces that wait for analysis: those that ingest has changed, and those that another version analysed.
import { alsoHasLabel, HAS_ID_PREFIX, type ListFilter, periodParameters, type SqlPart } from "./list-filter.ts";
import { forRows, type SqlParameters, statement } from "./statement.ts";
import { type ProjectDatabase, selectAll, selectOne, transact, transactNamed } from "./store.ts";
import { ACTIVE_AT, selectTraces, TRACE_COLUMNS, type TraceRow, VISIBLE } from "./traces.ts";

/** The row of `upkeep` that says how far `queueOutdated` has come, and for which version. */
export const sweepOf = (project: string): string => `analysed ${project}`;

/** A trace whose analysis was begun this often without getting further is set aside, and tried only once a day. */
const MAX_ATTEMPTS = 3;
const SET_ASIDE_MS = 86_400_000;
/** How long a trace that one invocation has taken up is left alone by the others. */
export const LEASE_MS = 60_000;

const WAITING = `chores c CROSS JOIN traces t ON t.id = c.trace
  WHERE c.task = 'analyse' AND c.project = :project AND ${VISIBLE}`;
const IS_SET_ASIDE = `c.attempts >= ${MAX_ATTEMPTS}`;
const AMONG_ROWS = "task = 'analyse' AND project = :project AND trace IN (SELECT value FROM json_each(:rows))";

export type WaitingTrace = TraceRow & { attempts: number };

/** The traces that are due at `now`, the oldest first, from the row `after` on. */
export function dueTraces(
  database: ProjectDatabase,
  now: number,
  after: number,
  limit: number,
): Promise<WaitingTrace[]> {
  const sql = `SELECT ${TRACE_COLUMNS}, c.attempts FROM ${WAITING} AND c.trace > :after AND c.due_at <= :now ORDER BY c.trace LIMIT :limit`;
  return selectTraces<WaitingTrace>(database, sql, { now, after, limit });
}

/**
 * Takes up traces, and gives those that no other invocation has taken first. The attempt is counted before the work, since
 * a trace can end the invocation by running it out of memory or time.
 */
export async function claimTraces(
  database: ProjectDatabase,
  traces: WaitingTrace[],
  now: number,
): Promise<WaitingTrace[]> {
  const { claimed } = await transactNamed<{ claimed: { trace: number }[] }>(database, {
    claimed: forRows(
      `UPDATE chores SET attempts = attempts + 1, due_at = :now + iif(attempts + 1 < ${MAX_ATTEMPTS}, ${LEASE_MS}, ${SET_ASIDE_MS})
       WHERE ${AMONG_ROWS} AND due_at <= :now RETURNING trace`,
      traces.map(({ id }) => id),
      { project: database.project, now },
    ),
  });
  const ids = new Set(claimed.map(({ trace }) => trace));
  return traces.filter(({ id }) => ids.has(id));
}

/** What becomes of a claimed trace that still has a chore. */
export interface Release {
  trace: number;
  dueAt: number;
  attempts: number;
}

/** Ends claims. Gives the releases of the traces that still wait, because they are unfinished or have changed again. */
export async function releaseTraces(
  database: ProjectDatabase,
  releases: Release[],
  version: string,
): Promise<Release[]> {
  if (releases.length === 0) return [];
  const parameters = { project: database.project, version };
  const { waiting } = await transactNamed<{ waiting: { trace: number }[] }>(database, {
    // Saving an analysis ends its chore. This is for a trace that needed none.
    current: forRows(
      `DELETE FROM chores WHERE ${AMONG_ROWS} AND EXISTS (
         SELECT 1 FROM traces t WHERE t.id = chores.trace AND t.changed_from IS NULL AND t.analysis_version = :version)`,
      releases.map(({ trace }) => trace),
      parameters,
    ),
    waiting: forRows(
      `UPDATE chores SET due_at = j.value ->> 'dueAt', attempts = j.value ->> 'attempts' FROM json_each(:rows) j
       WHERE task = 'analyse' AND project = :project AND trace = j.value ->> 'trace' RETURNING trace`,
      releases,
      parameters,
    ),
  });
  const ids = new Set(waiting.map(({ trace }) => trace));
  return releases.filter(({ trace }) => ids.has(trace));
}

/** The waiting traces that a filter matches. */
function waitingAmong(database: ProjectDatabase, filter: ListFilter): SqlPart {
  const checks = filter.labels.map(alsoHasLabel);
  const parameters: SqlParameters = {
    project: database.project,
    idPrefix: filter.idPrefix,
    startedBy: filter.startedBy ?? null,
    ...periodParameters(filter, database),
  };
  for (const check of checks) Object.assign(parameters, check.parameters);
  return {
    sql: `${WAITING} AND ${ACTIVE_AT} >= :since AND (${ACTIVE_AT}, t.id) < (:afterTime, :afterTrace)
      AND (:startedBy IS NULL OR coalesce(t.first_step_at, 0) <= :startedBy)
      ${filter.idPrefix === undefined ? "" : `AND ${HAS_ID_PREFIX}`} ${checks.map(({ sql }) => sql).join(" ")}`,
    parameters,
  };
}

/** The newest of the waiting traces that a filter matches, from the row `before` backwards. None is set aside. */
export function waitingTraces(
  database: ProjectDatabase,
  filter: ListFilter,
  before: number,
  limit: number,
): Promise<TraceRow[]> {
  const { sql, parameters } = waitingAmong(database, filter);
  return selectTraces(
    database,
    `SELECT ${TRACE_COLUMNS} FROM ${sql} AND c.trace < :before AND NOT ${IS_SET_ASIDE} ORDER BY c.trace DESC LIMIT :limit`,
    { ...parameters, before, limit },
  );
}

/** How many traces have no current analysis. */
export interface Backlog {
  waiting: number;
  setAside: number;
}

export async function backlogOf(database: ProjectDatabase, filter: ListFilter): Promise<Backlog> {
  const { sql, parameters } = waitingAmong(database, filter);
  const counts = `total(NOT ${IS_SET_ASIDE}) AS waiting, total(${IS_SET_ASIDE}) AS setAside`;
  return (await selectOne<Backlog>(database, `SELECT ${counts} FROM ${sql}`, parameters))!;
}

/** The ids of the first traces that are set aside. */
export async function setAsideIds(database: ProjectDatabase, limit: number): Promise<string[]> {
  const sql = `SELECT t.trace_id FROM ${WAITING} AND ${IS_SET_ASIDE} ORDER BY c.trace LIMIT :limit`;
  const rows = await selectAll<{ trace_id: string }>(database, sql, { project: database.project, limit });
  return rows.map((row) => row.trace_id);
}

/** Those of `traces` that are set aside. */
export async function setAsideAmong(database: ProjectDatabase, traces: TraceRow[]): Promise<TraceRow[]> {
  const { rows } = await transactNamed<{ rows: { trace: number }[] }>(database, {
    rows: forRows(
      `SELECT trace FROM chores c WHERE ${AMONG_ROWS} AND ${IS_SET_ASIDE}`,
      traces.map(({ id }) => id),
      { project: database.project },
    ),
  });
  const ids = new Set(rows.map(({ trace }) => trace));
  return traces.filter(({ id }) => ids.has(id));
}

const SWEPT_AT_A_TIME = 2000;

/** Queues some of the traces that another version analysed. It is `idle` if all had been looked at before. */
export async function queueOutdated(
  database: ProjectDatabase,
  version: string,
): Promise<"idle" | "done" | "unfinished"> {
  const name = sweepOf(database.project);
  const row = await selectOne<{ value: string }>(database, "SELECT value FROM upkeep WHERE name = :name", { name });
  const [swept, place] = JSON.parse(row?.value ?? "[]") as [string?, (number | null)?];
  if (swept === version && place === null) return "idle";
  const after = swept === version ? (place ?? 0) : 0;
  const parameters = { project: database.project, name, version, after };
  const page = `SELECT * FROM traces WHERE id > :after ORDER BY id LIMIT ${SWEPT_AT_A_TIME}`;
  const [, , [saved]] = await transact<[never[], never[], { value: string }[]]>(database, [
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
  return saved?.value.endsWith("null]") ? "done" : "unfinished";
}
