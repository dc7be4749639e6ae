// What D1 and R2 can answer in production, and local ones seldom or never do.
import { expect, test, vi } from "vitest";
import { collectOrphans, GRACE_MS } from "../../worker/store/orphans.ts";
import { selectAll } from "../../worker/store/store.ts";
import { useService } from "../support/service.ts";

const service = useService();
const calls = { d1: 0, r2: 0 };

async function failureOf(db, sql) {
  using _warnings = vi.spyOn(console, "warn").mockImplementation(() => {});
  using _errors = vi.spyOn(console, "error").mockImplementation(() => {});
  return await selectAll({ db, calls }, sql).catch((error) => error);
}

test.each([
  ["a fault in the SQL", "SELEKT 1", "internal"],
  ["a value that a column refuses", "INSERT INTO packs (id) VALUES (1)", "internal"],
  ["too many terms", "SELECT 1" + " UNION SELECT 1".repeat(600), "internal"],
  ["a column that is missing", "INSERT INTO packs (later) VALUES (1)", "not_configured"],
])("the caller is not told to try again after %s", async (_, sql, code) => {
  expect(await failureOf(service.db, sql)).toMatchObject({ code });
});

test.each([
  ["Network connection lost.", 1],
  ["D1 DB reset because its code was updated.", 1],
  ["Something that nobody has seen.", 1],
  ["D1 DB is overloaded. Too many requests queued.", 5],
  ["D1 DB exceeded its CPU time limit and was reset.", 5],
])("after %j the caller is told to wait for %i s", async (message, retryAfterSeconds) => {
  const db = {
    prepare: (sql) => service.db.prepare(sql),
    batch: () => Promise.reject(new Error(`D1_ERROR: ${message}`)),
  };
  expect(await failureOf(db, "SELECT 1")).toMatchObject({ code: "unavailable", retryAfterSeconds });
});

/** Plants two orphans, sweeps four times with pages of one object, and gives the number that are left. */
async function orphansLeft(project, list) {
  const id = await service.db.prepare("SELECT value FROM upkeep WHERE name = 'id'").first("value");
  for (const name of ["a", "b"]) await service.bucket.put(`${project}/7-${id}-gone/${name}`, "stray");
  const bucket = { list: (options) => list({ ...options, limit: 1 }), delete: (keys) => service.bucket.delete(keys) };
  const database = { db: service.db, calls };
  for (let run = 0; run < 4; run++)
    await collectOrphans({ bucket, project, calls }, database, Date.now() + 2 * GRACE_MS);
  return (await service.bucket.list({ prefix: `${project}/` })).objects.length;
}

test("the orphan sweep gets past a page that R2 ends with nothing in it", async () => {
  const list = async ({ cursor, ...options }) =>
    cursor
      ? service.bucket.list({ ...options, cursor: cursor === "past-the-empty-page" ? undefined : cursor })
      : { objects: [], truncated: true, cursor: "past-the-empty-page" };
  expect(await orphansLeft("sparse", list)).toBe(0);
});

test("the orphan sweep starts again if R2 refuses its cursor", async () => {
  using _warnings = vi.spyOn(console, "warn").mockImplementation(() => {});
  const list = (options) => (options.cursor ? Promise.reject(new Error("bad cursor")) : service.bucket.list(options));
  expect(await orphansLeft("expired", list)).toBe(0);
});
