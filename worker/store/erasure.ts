// Erasure marks a trace first, which stops ingest and reading at once, and then deletes in chunks.
import { sha256 } from "../text.ts";
import { ID_SPAN, select, type Statement, type Store, transact, withBucket } from "./store.ts";
import { folderOf, type TraceRow } from "./traces.ts";

const CHUNK = 1000;
const TRACES_AT_A_TIME = 50;

// A trace id can itself be personal data, so an erased row keeps only its hash. No id starts with a control character.
export const tombstoneOf = (traceId: string): string => `\u0001${sha256(traceId)}`;
/** A trace that expired gives its id up, for a conversation that starts again. */
const EXPIRED = "char(2) || prefix";

const queuePurge = (store: Store, where: string, ...values: (string | number)[]): Statement => [
  `INSERT OR IGNORE INTO chores (task, project, trace) SELECT 'purge', project, id FROM traces WHERE project = ? AND ${where}`,
  store.project,
  ...values,
];

/** Undefined if there is no such trace, and never was. */
export async function markErased(store: Store, traceId: string): Promise<TraceRow | undefined> {
  const tombstone = tombstoneOf(traceId);
  const [, , [trace]] = await transact<[never[], never[], TraceRow[]]>(store, [
    [
      "UPDATE traces SET trace_id = ?, erased_at = ? WHERE project = ? AND trace_id = ?",
      tombstone,
      Date.now(),
      store.project,
      traceId,
    ],
    queuePurge(store, "trace_id = ?", tombstone),
    ["SELECT * FROM traces WHERE project = ? AND trace_id = ?", store.project, tombstone],
  ]);
  return trace;
}

/** Marks some of the traces that have received nothing since `cutoff`. */
export async function markExpired(store: Store, cutoff: number): Promise<void> {
  const expired = `id IN (SELECT id FROM traces INDEXED BY traces_by_age
    WHERE project = ?1 AND erased_at IS NULL AND received_at < ?2 AND updated_at < ?2 ORDER BY received_at, id LIMIT ${TRACES_AT_A_TIME})`;
  await transact(store, [
    queuePurge(store, expired, cutoff),
    [`UPDATE traces SET trace_id = ${EXPIRED}, erased_at = ?3 WHERE ${expired}`, store.project, cutoff, Date.now()],
  ]);
}

export const tracesToPurge = (store: Store): Promise<TraceRow[]> =>
  select<TraceRow>(
    store,
    `SELECT t.* FROM chores c CROSS JOIN traces t ON t.id = c.trace WHERE c.task = 'purge' AND c.project = ? LIMIT ${TRACES_AT_A_TIME}`,
    store.project,
  );

const byKey = (table: string, key: string): string =>
  `DELETE FROM ${table} WHERE trace = ?1 AND (${key}) IN (SELECT ${key} FROM ${table} WHERE trace = ?1 LIMIT ${CHUNK})`;
const byRange = (table: string): string =>
  `DELETE FROM ${table} WHERE id IN (SELECT id FROM ${table} WHERE id >= ?1 * ${ID_SPAN} AND id < (?1 + 1) * ${ID_SPAN} LIMIT ${CHUNK})`;
const DELETES = [
  byKey("labels", "kind, key"),
  byKey("steps", "step_id"),
  byKey("events", "kind, id"),
  byRange("packs"),
  byRange("analysis"),
];
/** Another run may have finished with this trace, and a new one have taken its row's number. */
const STILL_ERASED = "EXISTS (SELECT 1 FROM traces WHERE id = ?1 AND prefix = ?2 AND erased_at IS NOT NULL)";

/** Deletes one chunk of a marked trace. Returns whether nothing is left. */
export async function purgeChunk(store: Store, trace: TraceRow): Promise<boolean> {
  const same = [trace.id, trace.prefix] as const;
  const deleted = await transact(
    store,
    DELETES.map((sql) => [`${sql} AND ${STILL_ERASED} RETURNING 1`, ...same]),
  );
  const { objects, truncated } = await withBucket(store, (bucket) =>
    bucket.list({ prefix: folderOf(store, trace), limit: CHUNK }),
  );
  if (objects.length > 0) await withBucket(store, (bucket) => bucket.delete(objects.map((object) => object.key)));
  if (truncated || deleted.some((rows) => rows.length === CHUNK)) return false;
  await transact(store, [
    [
      `DELETE FROM chores WHERE task IN ('analyse', 'purge', 'relist') AND project = ?3 AND trace = ?1 AND ${STILL_ERASED}`,
      ...same,
      store.project,
    ],
    [`DELETE FROM traces WHERE id = ?1 AND prefix = ?2 AND trace_id = ${EXPIRED}`, ...same],
  ]);
  return true;
}

/** For a project that is being deleted and has nothing left to purge. Returns whether none of its rows is left. */
export async function dropTombstones(store: Store): Promise<boolean> {
  const [, left] = await transact(store, [
    [
      `DELETE FROM traces WHERE id IN (SELECT id FROM traces t WHERE project = ? AND erased_at IS NOT NULL
         AND NOT EXISTS (SELECT 1 FROM chores WHERE task = 'purge' AND project = t.project AND trace = t.id) LIMIT ${CHUNK})`,
      store.project,
    ],
    ["SELECT 1 FROM traces WHERE project = ? LIMIT 1", store.project],
  ]);
  return left?.length === 0;
}
