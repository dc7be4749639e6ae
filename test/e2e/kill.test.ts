import { spawn } from "node:child_process";
import { once } from "node:events";
import { globSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { expect, onTestFinished, test, vi } from "vitest";
import { readable } from "../support/dump.ts";
import { seeds } from "../support/random.ts";
import { readerOf } from "../support/readings.ts";
import { OWNER_KEY, Service } from "../support/service.ts";
import { Simulation } from "../support/simulation.ts";

const FATES = [
  ["kept", 25],
  ["erased", 10],
];

/** Runs `ctxtrail serve` in a process group of its own, and points `service` at it. Gives the way to kill the group. */
async function serve(service, data) {
  const child = spawn(process.execPath, ["dist/cli.js", "serve", "--port", "0", "--data", data, "--no-sample"], {
    detached: true,
    env: { ...process.env, CTXTRAIL_ADMIN_KEY: OWNER_KEY },
  });
  const closed = once(child, "close");
  let [output, killed] = ["", undefined];
  const kill = () => (killed ??= process.kill(-Number(child.pid), "SIGKILL") && closed);
  onTestFinished(kill);
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (output += text));
  await vi.waitFor(() => expect(output).toContain("Press Ctrl-C"), 90_000);
  [service.url] = /http:\/\/127\.0\.0\.1:\d+/.exec(output);
  return kill;
}

/** The values in a folder's databases, and for R2 the content of each object that they name. */
function dump(folder) {
  const blobs = globSync(join(folder, "*/blobs/*"));
  const values = globSync(join(folder, "**/*.sqlite")).flatMap((file) => {
    using database = new DatabaseSync(file);
    const tables = database.prepare("SELECT name FROM sqlite_master WHERE type = 'table'").all();
    return tables.flatMap(({ name }) =>
      database
        .prepare(`SELECT * FROM "${String(name)}"`)
        .all()
        .flatMap(Object.values),
    );
  });
  const named = blobs.filter((file) => values.includes(file.split("/").at(-1))).map((file) => readFileSync(file));
  return [...values, ...named].map((value) => (value instanceof Uint8Array ? readable(value) : value)).join("\n");
}

test.each(seeds(1))("a service that is killed in mid-ingest keeps what it acknowledged, with seed %i", async (seed) => {
  const data = mkdtempSync(join(tmpdir(), "ctxtrail-kill-"));
  onTestFinished(() => rmSync(data, { recursive: true }));
  const service = new Service();
  let kill = await serve(service, data);
  const simulation = new Simulation(service, await readerOf(service), seed, FATES);
  const [kept, erased] = simulation.traces;

  let isKilled = false;
  // Asked whenever one client is between two calls, while the others are in the middle of theirs.
  await simulation.run(() => {
    isKilled ||= kept.acknowledged.size >= 15 + (seed % 20) && simulation.posting > 0;
    if (isKilled) void kill();
    return isKilled;
  });
  expect([isKilled, await kill()]).toEqual([true, [null, "SIGKILL"]]);

  kill = await serve(service, data);
  await simulation.expectStored(kept);
  await simulation.run();
  await simulation.expectStored(kept);
  await simulation.expectAsClean(kept);

  await service.fetch(`/cdn-cgi/local/scheduled?time=${Date.now() + 7_200_000}`);
  await kill();
  const dumps = ["d1", "r2"].map((kind) => dump(join(data, "state", "v3", kind)));
  expect([kept, erased].map(({ id }) => dumps.map((text) => text.includes(id)))).toEqual([
    [true, true],
    [false, false],
  ]);
});
