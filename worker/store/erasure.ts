// Erasure marks a trace first, which stops ingest and reading at once, and then deletes in chunks.
import { sweepOf } from "./analysis-chores.ts";
import { deleteFactsWhere } from "./facts.ts";
import { fenceOf, holderOf, tombstoneOf } from "./homes.ts";
import { statement } from "./statement.ts";
import { ID_SPAN, type ProjectDatabase, type Store, transact, transactNamed, withBucket } from "./store.ts";
import { folderOf, readFrom, selectTraces, TRACE_COLUMNS, type TraceRow } from "./traces.ts";

/** The most rows of one table, or objects, that are deleted at a time. */
const CHUNK = 1000;
const TRACES_AT_A_TIME = 200;

/** SQL for what replaces the id of an expired trace. It is no tombstone, so a new conversation can use the id again. */
const EXPIRED_ID = "char(2) || prefix";

const queuePurgeWhere = (condition: string): string =>
  `INSERT OR IGNORE INTO chores (task, project, trace) SELECT 'purge', project, id FROM traces WHERE project = :project AND ${condition}`;

/** Undefined if there is no such trace, and never was. */
export async function markErased(store: Store, traceId: string): Promise<TraceRow | undefined> {
  const database = await holderOf(store, traceId);
  if (!database) return undefined;
  const parameters = { project: store.project, traceId, tombstone: tombstoneOf(traceId), now: Date.now() };
  const { marked } = await transactNamed<{ marked: TraceRow[] }>(database, {
    mark: statement(
      `UPDATE traces SET trace_id = :tombstone, erased_at = :now, listed = NULL, health = NULL, chunk_index = NULL, feedback = NULL
       WHERE project = :project AND trace_id = :traceId`,
      parameters,
    ),
    // These go at once, because questions about the project do not look at the traces that they belong to.
    facts: deleteFactsWhere("trace_id = :tombstone").map((sql) => statement(sql, parameters)),
    queue: statement(queuePurgeWhere("trace_id = :tombstone"), parameters),
    marked: statement(
      `SELECT ${TRACE_COLUMNS} FROM traces t WHERE project = :project AND trace_id = :tombstone`,
      parameters,
    ),
  });
  return readFrom(database, marked)[0];
}

/** Marks some of the traces that have received nothing since `cutoff`. */
export async function markExpired(database: ProjectDatabase, cutoff: number): Promise<void> {
  const parameters = { project: database.project, cutoff, now: Date.now() };
  const isExpired = `id IN (SELECT id FROM traces INDEXED BY traces_by_age
    WHERE project = :project AND erased_at IS NULL AND received_at < :cutoff AND updated_at < :cutoff
    ORDER BY received_at, id LIMIT ${TRACES_AT_A_TIME})`;
  await transact(database, [
    ...[queuePurgeWhere(isExpired), ...deleteFactsWhere(isExpired)].map((sql) => statement(sql, parameters)),
    statement(`UPDATE traces SET trace_id = ${EXPIRED_ID}, erased_at = :now WHERE ${isExpired}`, parameters),
  ]);
}

export const tracesToPurge = (database: ProjectDatabase): Promise<TraceRow[]> =>
  selectTraces(
    database,
    `SELECT ${TRACE_COLUMNS} FROM chores c CROSS JOIN traces t ON t.id = c.trace
     WHERE c.task = 'purge' AND c.project = :project LIMIT ${TRACES_AT_A_TIME}`,
  );

/** The prefix is checked because another run may have purged a trace already, and a new trace have taken its row's id. */
const MARKED_TRACES = `json_each(:traces) j CROSS JOIN traces t
  ON t.id = j.value ->> 'id' AND t.prefix = j.value ->> 'prefix' AND t.erased_at IS NOT NULL`;
const IN_ID_RANGE = `r.id >= t.id * ${ID_SPAN} AND r.id < (t.id + 1) * ${ID_SPAN}`;

/** Deletes a chunk of the rows `r` of `table` that belong, by the condition `belongs`, to a marked trace `t`. */
const deleteChunk = (table: string, primaryKey: string[], belongs: string): string =>
  `DELETE FROM ${table} WHERE (${primaryKey.join(", ")}) IN (
     SELECT ${primaryKey.map((column) => `r.${column}`).join(", ")}
     FROM ${MARKED_TRACES} CROSS JOIN ${table} r ON ${belongs} LIMIT ${CHUNK})`;

const DELETE_PACKS = `${deleteChunk("packs", ["id"], IN_ID_RANGE)} RETURNING id, object`;
const OTHER_DELETES = [
  `${deleteChunk("analysis", ["id"], IN_ID_RANGE)} RETURNING 1`,
  `${deleteChunk("labels", ["trace", "kind", "key"], "r.trace = t.id")} RETURNING 1`,
  `${deleteChunk("steps", ["trace", "step_id"], "r.trace = t.id")} RETURNING 1`,
  `${deleteChunk("events", ["trace", "kind", "id"], "r.trace = t.id")} RETURNING 1`,
];

interface DeletedPack {
  id: number;
  object: string | null;
}

/**
 * The R2 objects to delete next. A single trace's objects are found by listing. Those of many are found by their deleted
 * rows, and any that this misses are collected as orphans.
 */
async function objectsToDelete(
  store: Store,
  traces: TraceRow[],
  packs: DeletedPack[],
): Promise<{ keys: string[]; hasMore: boolean }> {
  const [first] = traces;
  if (first && traces.length === 1) {
    const listed = await withBucket(store, (bucket) => bucket.list({ prefix: folderOf(store, first), limit: CHUNK }));
    return { keys: listed.objects.map((object) => object.key), hasMore: listed.truncated };
  }
  const folders = new Map(traces.map((trace) => [trace.id, folderOf(store, trace)]));
  const keys = packs.flatMap(({ id, object }) => (object ? folders.get(Math.floor(id / ID_SPAN)) + object : []));
  return { keys, hasMore: false };
}

/** Deletes one chunk of some marked traces. Returns whether nothing is left. */
export async function purgeChunk(store: Store, database: ProjectDatabase, traces: TraceRow[]): Promise<boolean> {
  const parameters = {
    project: store.project,
    traces: JSON.stringify(traces.map(({ id, prefix }) => ({ id, prefix }))),
  };
  const deletes = [DELETE_PACKS, ...OTHER_DELETES].map((sql) => statement(sql, parameters));
  const deletedRows = await transact<[DeletedPack[], ...unknown[][]]>(database, deletes);
  const [deletedPacks] = deletedRows;

  const { keys, hasMore } = await objectsToDelete(store, traces, deletedPacks);
  if (keys.length > 0) await withBucket(store, (bucket) => bucket.delete(keys));
  if (hasMore || deletedRows.some((rows) => rows.length === CHUNK)) return false;

  await transact(database, [
    statement(
      `DELETE FROM chores WHERE task IN ('analyse', 'purge', 'relist') AND project = :project
       AND trace IN (SELECT t.id FROM ${MARKED_TRACES})`,
      parameters,
    ),
    // The row of an erased trace stays, as its tombstone.
    statement(
      `DELETE FROM traces WHERE id IN (SELECT t.id FROM ${MARKED_TRACES}) AND trace_id = ${EXPIRED_ID}`,
      parameters,
    ),
  ]);
  return true;
}

/** For a project that is being deleted and has nothing left to purge. Returns whether none of its rows is left. */
export async function dropTombstones(database: ProjectDatabase): Promise<boolean> {
  const { project } = database;
  const parameters = { project, sweep: sweepOf(project), fence: fenceOf(project) };
  const { remaining } = await transactNamed<{ remaining: unknown[] }>(database, {
    drop: [
      `DELETE FROM traces WHERE id IN (SELECT id FROM traces t WHERE project = :project AND erased_at IS NOT NULL
         AND NOT EXISTS (SELECT 1 FROM chores WHERE task = 'purge' AND project = t.project AND trace = t.id) LIMIT ${CHUNK})`,
      `DELETE FROM forwards WHERE project = :project
         AND tombstone IN (SELECT tombstone FROM forwards WHERE project = :project LIMIT ${CHUNK})`,
      "DELETE FROM upkeep WHERE name IN (:sweep, :fence)",
    ].map((sql) => statement(sql, parameters)),
    remaining: ["traces", "forwards"].map((table) =>
      statement(`SELECT 1 FROM ${table} WHERE project = :project LIMIT 1`, parameters),
    ),
  });
  return remaining.length === 0;
}
