// Objects go to R2 before their rows go to D1, so a post that dies between the two leaves objects that no row names.
import { ID_SPAN, select, type Store, transact, withBucket } from "./store.ts";

/** Longer than any post can run. */
export const GRACE_MS = 3_600_000;
const PAGE = 1000;

/** Looks through the next page of a project's objects, and deletes the orphans. It starts again after the last. */
export async function collectOrphans(store: Store, now: number): Promise<void> {
  const place = `orphans ${store.project}`;
  const rows = await select<{ name: string; value: string }>(
    store,
    "SELECT * FROM upkeep WHERE name IN ('id', ?)",
    place,
  );
  const upkeep = new Map(rows.map((row) => [row.name, row.value]));
  const [prefix, startAfter] = [`${store.project}/`, upkeep.get(place) || undefined];
  const { objects, truncated } = await withBucket(store, (bucket) => bucket.list({ prefix, startAfter, limit: PAGE }));

  // Another deployment may share the bucket, and an empty database may be bound by mistake. Neither loses anything.
  const ours = new RegExp(`^\\d+-${upkeep.get("id")}-`);
  const keys = objects
    .filter(({ key, uploaded }) => ours.test(key.slice(prefix.length)) && +uploaded < now - GRACE_MS)
    .map((object) => object.key);
  const traces = [...new Set(keys.map((key) => Number.parseInt(key.slice(prefix.length))))];
  const next = truncated ? (objects.at(-1)?.key ?? "") : "";
  if (traces.length === 0 && next === (startAfter ?? "")) return;

  const [named] = await transact<[{ key: string }[]]>(store, [
    [
      `SELECT t.project || '/' || t.id || '-' || t.prefix || '/' || p.object AS key
       FROM json_each(?) j CROSS JOIN traces t ON t.id = j.value
       CROSS JOIN packs p ON p.id >= t.id * ${ID_SPAN} AND p.id < (t.id + 1) * ${ID_SPAN} AND p.object IS NOT NULL`,
      JSON.stringify(traces),
    ],
    ["INSERT OR REPLACE INTO upkeep (name, value) VALUES (?, ?)", place, next],
  ]);
  const kept = new Set(named.map((row) => row.key));
  const orphans = keys.filter((key) => !kept.has(key));
  if (orphans.length > 0) await withBucket(store, (bucket) => bucket.delete(orphans));
}
