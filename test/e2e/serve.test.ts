import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { globSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { afterAll, expect, test, vi } from "vitest";
import { listen } from "../support/loopback.ts";

const folder = mkdtempSync(join(tmpdir(), "ctxtrail-serve-"));
afterAll(() => rmSync(folder, { recursive: true }));

/** `npm start`, in a process group of its own, as a terminal runs it. */
function start(args: string[], env: Record<string, string> = {}) {
  const child = spawn("npm", ["start", "--silent", "--", ...args], {
    detached: true,
    env: { ...process.env, CTXTRAIL_ADMIN_KEY: "", ...env },
  });
  const started = { output: "", group: Number(child.pid), exit: once(child, "close").then(([code]) => code) };
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (started.output += text));
  return started;
}

const living = (group: number): string[] =>
  execFileSync("ps", ["-A", "-o", "pgid=,stat=,args="], { encoding: "utf8" })
    .split("\n")
    .filter((line) => Number.parseInt(line) === group && !/^\s*\d+ Z/.test(line));

test("the sample's bugs are found, a restart keeps the data, and Ctrl-C leaves no process", async () => {
  const args = ["--port", "0", "--data", join(folder, "it's data")];
  const first = start([...args, "--once"]);
  expect(await first.exit, first.output).toBe(0);
  expect(first.output).toMatch(/step 3 +truncation .* in read_policy/);
  expect(first.output).toMatch(/viewer at http:\S+[^]*npx ctxtrail explain latest/);
  expect(first.output).toMatch(/step 4 +dropped_message/);
  expect(first.output).toMatch(/step 1 +cache_break[^]*time is 20/);
  await vi.waitFor(() => expect(living(first.group)).toEqual([]), 10_000);

  const second = start(args);
  try {
    await vi.waitFor(() => expect(second.output).toContain("Press Ctrl-C"), 60_000);
    const [url] = /http:\/\/127\.0\.0\.1:\d+/.exec(second.output);
    const key = readFileSync(join(folder, "it's data", "owner-key"), "utf8").trim();
    const { traces } = await (await fetch(`${url}/v1/traces`, { headers: { authorization: `Bearer ${key}` } })).json();
    expect(traces).toMatchObject([{ trace_id: "sample-refund", step_count: 5 }]);
    expect(first.output + second.output).not.toContain(key);
    expect((await fetch(`${url}/cdn-cgi/local/explorer/api/d1/database`)).ok).toBe(false);
    expect(living(second.group).join()).toContain("workerd");
  } finally {
    process.kill(-second.group, "SIGINT");
  }
  await second.exit;
  await vi.waitFor(() => expect(living(second.group)).toEqual([]), 10_000);
});

test("every database in the user's configuration is migrated, and no rate limit applies", async () => {
  const [config, data] = [join(folder, "mine.toml"), join(folder, "two")];
  writeFileSync(config, `${readFileSync("wrangler.toml", "utf8")}\n[[d1_databases]]\nbinding = "DB_ARCHIVE"\n`);
  const run = start(["--config", config, "--port", "0", "--data", data, "--no-sample", "--once"]);
  expect(await run.exit, run.output).toBe(0);
  expect(run.output).toMatch(/just http:\S+\/mcp, and sign in by pasting the key/);

  const files = globSync("state/v3/d1/**/*.sqlite", { cwd: data }).filter((file) => !file.endsWith("metadata.sqlite"));
  const applied = files.map((file) => {
    using database = new DatabaseSync(join(data, file));
    const rows = database.prepare("SELECT name FROM d1_migrations ORDER BY id").all();
    return rows.map(({ name }) => name);
  });
  const migrations = readdirSync("migrations").toSorted();
  expect(applied).toEqual([migrations, migrations]);
  expect(JSON.parse(readFileSync(join(data, "wrangler.json"), "utf8"))).not.toHaveProperty("ratelimits");
});

test("a port in use and a short key each get one clear line", async () => {
  using taken = await listen(() => {});
  const { port } = new URL(taken.url);
  const runs = [
    start(["--port", port, "--data", join(folder, "a")]),
    start(["--port", "0", "--data", join(folder, "b")], { CTXTRAIL_ADMIN_KEY: "short" }),
  ];
  expect(await Promise.all(runs.map((run) => run.exit))).toEqual([1, 1]);
  expect(runs[0].output).toContain(`ctxtrail: Port ${port} is in use. Choose another with --port.\n`);
  expect(runs[1].output).toContain("CTXTRAIL_ADMIN_KEY must hold at least 24");
});
