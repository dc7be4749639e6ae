// Erasure marks a trace first, which stops ingest and reading at once, and then deletes in chunks.
import { sha256 } from "../text.ts";
import type { Statement } from "./statement.ts";
import { ID_SPAN, select, type Store, transact, withBucket } from "./store.ts";
import { folderOf, type TraceRow } from "./traces.ts";

const CHUNK = 1000;
const TRACES_AT_A_TIME = 200;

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
      "UPDATE traces SET trace_id = ?, erased_at = ?, listed = NULL, health = NULL WHERE project = ? AND trace_id = ?",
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

/** Another run may have finished with a trace, and a new one have taken its row's number. */
const ERASED = `json_each(?1) j CROSS JOIN traces t ON t.id = j.value ->> 0 AND t.prefix = j.value ->> 1 AND t.erased_at IS NOT NULL`;
const IN_RANGE = `r.id >= t.id * ${ID_SPAN} AND r.id < (t.id + 1) * ${ID_SPAN}`;

const deleteChunk = (table: string, key: string[], on: string): string =>
  `DELETE FROM ${table} WHERE (${key.join(", ")}) IN (
     SELECT ${key.map((column) => `r.${column}`).join(", ")} FROM ${ERASED} CROSS JOIN ${table} r ON ${on} LIMIT ${CHUNK})`;
const DELETES = [
  `${deleteChunk("packs", ["id"], IN_RANGE)} RETURNING id, object`,
  `${deleteChunk("analysis", ["id"], IN_RANGE)} RETURNING 1`,
  `${deleteChunk("labels", ["trace", "kind", "key"], "r.trace = t.id")} RETURNING 1`,
  `${deleteChunk("steps", ["trace", "step_id"], "r.trace = t.id")} RETURNING 1`,
  `${deleteChunk("events", ["trace", "kind", "id"], "r.trace = t.id")} RETURNING 1`,
];

/**
 * Deletes one chunk of some marked traces. Returns whether nothing is left. A single trace's objects are found by
 * listing. Those of many are found by their rows, and any that this misses are collected as orphans.
 */
export async function purgeChunk(store: Store, traces: TraceRow[]): Promise<boolean> {
  const marked = JSON.stringify(traces.map(({ id, prefix }) => [id, prefix]));
  const deleted = await transact<{ id: number; object: string | null }[][]>(
    store,
    DELETES.map((sql) => [sql, marked]),
  );
  const folders = new Map(traces.map((trace) => [trace.id, folderOf(store, trace)]));
  const listed =
    traces.length === 1 &&
    (await withBucket(store, (bucket) => bucket.list({ prefix: folderOf(store, traces[0]!), limit: CHUNK })));
  const keys = listed
    ? listed.objects.map((object) => object.key)
    : deleted[0]!.flatMap(({ id, object }) => (object ? folders.get(Math.floor(id / ID_SPAN)) + object : []));
  if (keys.length > 0) await withBucket(store, (bucket) => bucket.delete(keys));
  if ((listed && listed.truncated) || deleted.some((rows) => rows.length === CHUNK)) return false;
  await transact(store, [
    [
      `DELETE FROM chores WHERE task IN ('analyse', 'purge', 'relist') AND project = ?2 AND trace IN (SELECT t.id FROM ${ERASED})`,
      marked,
      store.project,
    ],
    [`DELETE FROM traces WHERE id IN (SELECT t.id FROM ${ERASED}) AND trace_id = ${EXPIRED}`, marked],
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
    ["DELETE FROM upkeep WHERE name = 'analysed ' || ?", store.project],
  ]);
  return left?.length === 0;
}
