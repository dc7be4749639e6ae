// How long the first analysis of the corpus takes. With BASELINE set to another version's checkout, whose packages are
// installed, that version's Worker is timed in turn with this one.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startWrangler } from "../../cli/wrangler.ts";
import { conversations, programs, runs, stepsOfCalls, stepsOfExchanges } from "../support/corpus.ts";
import { FORMS } from "../support/forms.ts";
import { batchOf, callsOf } from "../support/replay.ts";
import { newId, Service } from "../support/service.ts";

const ROUNDS = 5;
const STEPS_IN_POST = 10;

/** Each gives a trace's records for an id. */
const traces = () => [
  ...runs().flatMap((run) => Object.values(FORMS).map((form) => (id) => batchOf(id, callsOf(run, form), form))),
  ...programs().map(({ calls }) => (trace_id) => ({
    steps: stepsOfCalls(trace_id, calls),
  })),
  ...conversations().map(({ exchanges }) => (trace_id) => ({
    steps: stepsOfExchanges(trace_id, exchanges),
  })),
];

async function startVersion(checkout) {
  const folder = mkdtempSync(join(tmpdir(), "ctxtrail-baseline-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const wrangler = checkout && startWrangler(["deploy", "--dry-run", "--outdir", folder], checkout);
  if (wrangler && (await wrangler.done) !== 0) throw new Error(wrangler.output());
  const service = await new Service().start(checkout ? { modules: { "index.js": join(folder, "index.js") } } : {});
  onTestFinished(() => service.stop());
  return service;
}

/** The time of the first question about a new trace, less that of the same question once it is analysed. */
async function analysisMs(service, recordsOf) {
  const id = newId();
  const { steps, tool_calls } = recordsOf(id);
  if (tool_calls?.length) await service.store({ tool_calls });
  for (let at = 0; at < steps.length; at += STEPS_IN_POST)
    await service.store({ steps: steps.slice(at, at + STEPS_IN_POST) });
  async function ask() {
    const start = performance.now();
    const answer = await service.json(`/v1/traces/${id}/anomalies`);
    expect([answer.status, answer.analysis]).toEqual([200, undefined]);
    return performance.now() - start;
  }
  const first = await ask();
  return first - (await ask());
}

test.skipIf(!process.env.CORPUS_DIR)("the first analysis of every trace of the corpus", async () => {
  const versions = [{ name: "This version", service: await startVersion(), totals: [] }];
  if (process.env.BASELINE)
    versions.push({ name: "Baseline", service: await startVersion(process.env.BASELINE), totals: [] });
  const all = traces();
  for (let round = 0; round < ROUNDS; round++) {
    for (const recordsOf of all) {
      for (const { service, totals } of versions)
        totals[round] = (totals[round] ?? 0) + (await analysisMs(service, recordsOf));
    }
  }
  const medians = versions.map(({ totals }) => totals.toSorted((a, b) => a - b)[Math.floor(ROUNDS / 2)]);
  expect(Math.min(...medians)).toBeGreaterThan(0);
  const lines = versions.map(({ name }, at) => `${name}: ${Math.round(medians[at])} ms for ${all.length} traces.`);
  if (medians.length > 1) lines.push(`Ratio: ${(medians[0] / medians[1]).toFixed(2)}.`);
  console.log(lines.join("\n"));
});
