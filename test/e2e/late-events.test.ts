// Late tags and untimed tool calls, through the real store. test/unit/analysis/late-events.test.ts has the cases.
import { expect, test } from "vitest";
import { currentAnalysis } from "../../worker/jobs/update-analysis.ts";
import { openStore } from "../../worker/store/open.ts";
import { findTrace } from "../../worker/store/traces.ts";
import { loop, output, tag, window } from "../support/loop.ts";
import { useService } from "../support/service.ts";

const service = useService();

/** The stored analysis, brought up to date, and which of its steps were analysed for that. */
async function analyse(id, { fromScratch = false } = {}) {
  if (fromScratch)
    await service.db.prepare("UPDATE traces SET analysis_version = NULL WHERE trace_id = ?").bind(id).run();
  const project = { name: "default", database: "DB", spread: "[1]", models: "{}" };
  const store = openStore({ DB: service.db, CONTENT: service.bucket }, project);
  const { summaries, traceSummary, trace } = await currentAnalysis(store, await findTrace(store, id), {
    spend() {},
    isSpent: () => false,
  });
  store.memory.release();
  // A summary that was read back has been through JSON, and so has no field that is undefined.
  const kept = summaries.filter((summary) => !Object.values(summary).includes(undefined)).length;
  return { kept, result: JSON.parse(JSON.stringify({ summaries, traceSummary, health: trace.health })) };
}

test("the stored summaries before the first step that a late event bears on are kept", async () => {
  const run = loop({ turns: 12, send: window });
  const [late] = run.tool_calls.splice(8, 1);
  const kept = [];
  let resumed;
  for (const post of [
    run.batch,
    tag(run, output(2)),
    { tool_calls: [{ ...late, started_at: undefined }] },
    tag(run, output(6)),
  ]) {
    await service.store(post);
    resumed = await analyse(run.id);
    kept.push(resumed.kept);
  }
  expect(kept).toEqual([0, 3, 9, 7]);
  expect(resumed.result).toEqual((await analyse(run.id, { fromScratch: true })).result);
  const evicting = resumed.result.summaries.filter((step) =>
    step.observations?.some(({ cause }) => cause === "evicted"),
  );
  expect(evicting.map(({ id }) => id)).toEqual(["s5", "s9"]);
});
