import { zstdDecompressSync } from "node:zlib";

export const readable = (bytes) => {
  const data = Buffer.from(bytes);
  return (data.subarray(0, 4).toString("hex") === "28b52ffd" ? zstdDecompressSync(data) : data).toString("latin1");
};

/** Every row of a D1 database as text, with compressed values opened. */
export async function dumpDatabase(db) {
  const { results: tables } = await db
    .prepare("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE '\\_%' ESCAPE '\\'")
    .all();
  const rows = await Promise.all(tables.map(({ name }) => db.prepare(`SELECT * FROM ${name}`).raw()));
  return rows
    .flat(2)
    .map((value) => (Array.isArray(value) ? readable(value) : String(value)))
    .join("\n");
}

export async function dumpBucket(bucket) {
  const { objects } = await bucket.list();
  return (
    await Promise.all(objects.map(async ({ key }) => key + readable(await (await bucket.get(key)).arrayBuffer())))
  ).join("\n");
}
