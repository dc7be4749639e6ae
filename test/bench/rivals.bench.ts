import { execSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { bundle } from "../support/bundle.ts";
import { startCollector } from "./rivals/collector.ts";
import { table } from "./rivals/table.ts";

const folder = join(import.meta.dirname, "rivals");
const CONTENDERS = ["ctxtrail", "langsmith", "langsmith-manual", "langfuse", "braintrust"];
/** The JIT and the heap settle differently in each process. */
const PROCESSES = 3;
/** Each process's runs, in order. A row's first runs are a warm-up: they are checked, and not timed. */
const PLAN = [
  { workload: "loop", warmUp: 3, runs: 3 },
  { workload: "streamed", warmUp: 1, runs: 3 },
  { workload: "large", warmUp: 1, runs: 2 },
];
/** Only the bytes of these are counted, and they hardly vary. */
const ONCE = ["window", "fresh"].map((workload) => ({ workload, warmUp: 0, runs: 1 }));

function install() {
  const stamp = join(folder, "node_modules", ".ctxtrail-lock");
  const lock = readFileSync(join(folder, "package-lock.json"), "utf8");
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === lock) return;
  execSync("npm ci --ignore-scripts --omit=optional --no-audit --no-fund --loglevel=error", {
    cwd: folder,
    stdio: "inherit",
  });
  writeFileSync(stamp, lock);
}

/** What a contender's set-up adds to a Node bundle, minified and gzipped. */
async function bundleSize(name) {
  const entryPoints = [join(folder, "contenders", `${name}.ts`)];
  const { script } = await bundle({
    entryPoints,
    minify: true,
    platform: "node",
    conditions: ["module"],
    external: ["openai"],
  });
  return gzipSync(script).length;
}

test("the SDK beside other tracing SDKs", async () => {
  install();
  // Its text is read from the installed packages.
  const { race, startAgent, verify } = await import("./rivals/contest.ts");
  const collector = await startCollector();
  const results = [];
  let agents = [];
  try {
    for (let generation = 0; generation < PROCESSES; generation++) {
      agents = await Promise.all(["none", ...CONTENDERS].map((name) => startAgent(name, collector.env)));
      for (const { workload, warmUp, runs } of generation ? PLAN : [...PLAN, ...ONCE]) {
        for (let run = -warmUp; run < runs; run++) {
          for (const { posts, ...result } of await race(agents, collector, workload)) {
            if (result.name !== "none") verify(result.name, workload, posts);
            if (run >= 0) results.push(result);
          }
        }
      }
      await Promise.all(agents.map((agent) => agent.stop()));
    }
  } finally {
    await Promise.all(agents.map((agent) => agent.stop()));
    collector.close();
  }

  expect(results.filter(({ name, bytes }) => (name === "none") !== (bytes === 0))).toEqual([]);

  const sizes = Object.fromEntries(await Promise.all(CONTENDERS.map(async (name) => [name, await bundleSize(name)])));
  const { dependencies } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  const versions = Object.entries(dependencies).map((entry) => entry.join(" "));
  console.log(`${table(CONTENDERS, results, sizes)}\n\nNode ${process.versions.node}, ${versions.join(", ")}.`);
});
