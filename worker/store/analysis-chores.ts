// The traces that wait for analysis: those that ingest has changed, and those that another version analysed.
import { statement } from "./statement.ts";
import { selectAll, selectOne, type Store, transact } from "./store.ts";
import { type TraceRow, VISIBLE } from "./traces.ts";

/** The row of `upkeep` that says how far `queueOutdated` has come, and for which version. */
export const sweepOf = ({ project }: Store): string => `analysed ${project}`;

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
