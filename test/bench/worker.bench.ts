import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { convertV4MiniflareOptions, Miniflare } from "miniflare";
import { expect, inject, test } from "vitest";
import { isolateTimer, processClock } from "../support/cpu.ts";
import { median, report } from "../support/measure.ts";
import { config, newId, Service } from "../support/service.ts";
import { analyse, started, toolLoop } from "../support/workloads.ts";

const MB = 2 ** 20;

/** The CPU that a new workerd spends until it has answered one request. */
async function cpuToStart(contents) {
  const worker = {
    compatibilityDate: config.compatibility_date,
    compatibilityFlags: config.compatibility_flags,
    modules: [{ type: "ESModule", path: "index.js", contents }],
  };
  const mf = new Miniflare(convertV4MiniflareOptions({ cf: false, host: "127.0.0.1", workers: [worker] }));
  try {
    await (await fetch(new URL("/health", await mf.ready))).text();
    return processClock()();
  } finally {
    await mf.dispose();
  }
}

test("start-up", async () => {
  const bundle = readFileSync(inject("workerBundle"));
  const times = [];
  for (let round = 0; round < 5; round++)
    times.push(
      (await cpuToStart(String(bundle))) - (await cpuToStart("export default { fetch: () => new Response() }")),
    );
  report("Start-up", [
    ["bundle (MB)", bundle.length / MB],
    ["bundle, gzipped (MB)", gzipSync(bundle).length / MB],
    ["CPU to load it and answer once, above an empty Worker (ms)", median(times), 1000],
  ]);
  expect(median(times)).toBeGreaterThan(0);
});

test("CPU per step", async () => {
  const [RUNS, STEPS] = [6, 50];
  const service = await started(new Service(), { shared: { inspectorPort: 0 } });
  const clock = processClock();
  /** Posts new runs and then analyses them. Gives what `measure` says of each phase, per step. */
  async function phases(measure) {
    const ids = Array.from({ length: RUNS }, () => newId());
    const posts = ids.flatMap((id) => [...toolLoop(id, { length: STEPS, rules: 6000, output: 2000 })]);
    const ingest = await measure(async () => {
      for (const post of posts) await service.store(post);
    });
    const analysis = await measure(async () => {
      for (const id of ids) await analyse(service, id);
    });
    return [ingest / posts.length, analysis / posts.length];
  }
  async function ofProcess(work) {
    const start = clock();
    await work();
    return clock() - start;
  }
  await phases(ofProcess);
  const whole = await phases(ofProcess);
  const own = await phases(await isolateTimer(service));
  report(`CPU per step (ms), in runs of ${STEPS} steps whose requests grow from 9 KB to 120 KB`, [
    ["ingest, the Worker's isolate, sampled", own[0]],
    ["ingest, all of workerd with local D1 and R2", whole[0]],
    ["analysis, the Worker's isolate, sampled", own[1]],
    ["analysis, all of workerd with local D1 and R2", whole[1]],
  ]);
  expect(Math.min(...own)).toBeGreaterThan(0);
});
