// Objects go to R2 before their rows go to D1, so a post that dies between the two leaves objects that no row names.
import { statement } from "./statement.ts";
import { ID_SPAN, type ProjectDatabase, selectAll, type Store, transactNamed, withBucket } from "./store.ts";

/** A younger object may belong to a post that has yet to write its rows. No post can run this long. */
export const GRACE_MS = 3_600_000;
const PAGE = 1000;

/**
 * The next page of a pass. R2 may end a page early, even with no object in it, so only its own cursor says where to go on.
 * It does not promise that a cursor lasts, and one that it refuses must not end all sweeping: the pass then starts again.
 */
async function nextPage(store: Store, prefix: string, cursor: string): Promise<R2Objects> {
  const list = (options?: R2ListOptions): Promise<R2Objects> =>
    withBucket(store, (bucket) => bucket.list({ prefix, limit: PAGE, ...options }));
  // Release 0.1.0 kept the last key in the cursor's place.
  if (cursor === "" || cursor.startsWith(prefix)) return list();
  return list({ cursor }).catch(() => list());
}

/** Looks through the next page of a project's objects, and deletes the orphans. It starts again after the last. */
export async function collectOrphans(store: Store, database: ProjectDatabase, now: number): Promise<void> {
  // The row of `upkeep` that holds R2's cursor. It is empty at the start of a pass.
  const cursorName = `orphans ${store.project}`;
  const rows = await selectAll<{ name: string; value: string }>(
    database,
    "SELECT * FROM upkeep WHERE name IN ('id', :cursorName)",
    { cursorName },
  );
  const upkeep = new Map(rows.map((row) => [row.name, row.value]));
  const cursor = upkeep.get(cursorName) ?? "";
  const prefix = `${store.project}/`;
  const page = await nextPage(store, prefix, cursor);

  // Only keys that carry this database's id are considered. Otherwise another deployment that shares the bucket, or an
  // empty database that is bound by mistake, would make every object look like an orphan.
  const ofThisDatabase = new RegExp(`^\\d+-${upkeep.get("id")}-`);
  const keys = page.objects
    .filter(({ key, uploaded }) => ofThisDatabase.test(key.slice(prefix.length)) && uploaded.getTime() < now - GRACE_MS)
    .map((object) => object.key);
  const traces = [...new Set(keys.map((key) => Number.parseInt(key.slice(prefix.length))))];
  const nextCursor = page.truncated ? page.cursor : "";
  if (traces.length === 0 && nextCursor === cursor) return;

  const { inUse } = await transactNamed<{ inUse: { key: string }[] }>(database, {
    inUse: statement(
      `SELECT t.project || '/' || t.id || '-' || t.prefix || '/' || p.object AS key
       FROM json_each(:traces) j CROSS JOIN traces t ON t.id = j.value
       CROSS JOIN packs p ON p.id >= t.id * ${ID_SPAN} AND p.id < (t.id + 1) * ${ID_SPAN} AND p.object IS NOT NULL`,
      { traces: JSON.stringify(traces) },
    ),
    saveCursor: statement("INSERT OR REPLACE INTO upkeep (name, value) VALUES (:cursorName, :nextCursor)", {
      cursorName,
      nextCursor,
    }),
  });
  const keysInUse = new Set(inUse.map((row) => row.key));
  const orphans = keys.filter((key) => !keysInUse.has(key));
  if (orphans.length > 0) await withBucket(store, (bucket) => bucket.delete(orphans));
}
