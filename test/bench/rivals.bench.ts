// The time and CPU that tracing adds. The model is instant, since a real one's noise would hide a tenth of a millisecond.
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { bundle } from "../support/bundle.ts";
import { startCollector } from "./rivals/collector.ts";
import { DELIVERED } from "./rivals/delivered.ts";
import { CONTENDERS, installRivals } from "./rivals/install.ts";
import { table } from "./rivals/table.ts";

const folder = join(import.meta.dirname, "rivals");
/** The JIT and the heap settle differently in each process. */
const PROCESSES = 3;
/** Each process's runs, in order. A row's first runs are a warm-up: they are checked, and not timed. */
const PLAN = [
  { workload: "loop", warmUp: 3, runs: 3 },
  { workload: "streamed", warmUp: 1, runs: 3 },
  { workload: "large", warmUp: 1, runs: 2 },
];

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
  const versions = installRivals();
  // Its text is read from the installed packages.
  const { race, startAgent, verify } = await import("./rivals/contest.ts");
  const collector = await startCollector();
  const results = [];
  let agents = [];
  try {
    for (let generation = 0; generation < PROCESSES; generation++) {
      agents = await Promise.all(["none", ...CONTENDERS].map((name) => startAgent(name, collector.env)));
      for (const { workload, warmUp, runs } of PLAN) {
        for (let run = -warmUp; run < runs; run++) {
          for (const { posts, ...result } of await race(agents, collector, workload)) {
            if (result.name !== "none") verify(result.name, workload, DELIVERED[result.name](posts));
            else expect(posts).toEqual([]);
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

  const sizes = Object.fromEntries(await Promise.all(CONTENDERS.map(async (name) => [name, await bundleSize(name)])));
  console.log(`${table(CONTENDERS, results, sizes)}\n\n${versions}`);
});
