// Objects go to R2 before their rows go to D1, so a post that dies between the two leaves objects that no row names.
import { statement } from "./statement.ts";
import { ID_SPAN, selectAll, type Store, transactNamed, withBucket } from "./store.ts";

/** A younger object may belong to a post that has yet to write its rows. No post can run this long. */
export const GRACE_MS = 3_600_000;
const PAGE = 1000;

/** Looks through the next page of a project's objects, and deletes the orphans. It starts again after the last. */
export async function collectOrphans(store: Store, now: number): Promise<void> {
  // The row of `upkeep` that holds the last key looked at. It is empty at the start of a pass.
  const cursorName = `orphans ${store.project}`;
  const rows = await selectAll<{ name: string; value: string }>(
    store,
    "SELECT * FROM upkeep WHERE name IN ('id', :cursorName)",
    { cursorName },
  );
  const upkeep = new Map(rows.map((row) => [row.name, row.value]));
  const cursor = upkeep.get(cursorName) ?? "";
  const prefix = `${store.project}/`;
  const { objects, truncated } = await withBucket(store, (bucket) =>
    bucket.list({ prefix, startAfter: cursor || undefined, limit: PAGE }),
  );

  // Only keys that carry this database's id are considered. Otherwise another deployment that shares the bucket, or an
  // empty database that is bound by mistake, would make every object look like an orphan.
  const ofThisDatabase = new RegExp(`^\\d+-${upkeep.get("id")}-`);
  const keys = objects
    .filter(({ key, uploaded }) => ofThisDatabase.test(key.slice(prefix.length)) && uploaded.getTime() < now - GRACE_MS)
    .map((object) => object.key);
  const traces = [...new Set(keys.map((key) => Number.parseInt(key.slice(prefix.length))))];
  const nextCursor = truncated ? (objects.at(-1)?.key ?? "") : "";
  if (traces.length === 0 && nextCursor === cursor) return;

  const { inUse } = await transactNamed<{ inUse: { key: string }[] }>(store, {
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
