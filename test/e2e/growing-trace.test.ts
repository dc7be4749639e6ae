// The analysis driver itself, with a store that lets posts in just before each save.
import { expect, test } from "vitest";
import { currentAnalysis } from "../../worker/jobs/update-analysis.ts";
import { openStore } from "../../worker/store/open.ts";
import { findTrace } from "../../worker/store/traces.ts";
import { loop, window } from "../support/loop.ts";
import { useService } from "../support/service.ts";

const service = useService();

/** Calls analysis with room for ten steps each time. `arrive` runs between its reading and its saving. */
async function analyse(id, calls, arrive) {
  let isSaving = false;
  const db = {
    prepare: (sql) => ((isSaving ||= sql.includes("INTO analysis")), service.db.prepare(sql)),
    async batch(statements) {
      if (isSaving) await arrive();
      isSaving = false;
      return service.db.batch(statements);
    },
  };
  const store = openStore(
    { DB: db, CONTENT: service.bucket },
    { name: "default", database: "DB", spread: "[1]", models: "{}" },
  );
  let analysis;
  for (let call = 0; call < calls; call++) {
    let steps = 0;
    analysis = await currentAnalysis(store, await findTrace(store, id), {
      spend: () => steps++,
      isSpent: () => steps >= 10,
    });
  }
  return analysis;
}

async function findingsOf(id) {
  return JSON.stringify(await service.findings(id));
}

test("analysis gets further though a step arrives during every call, and ends as if none had", async () => {
  const [run, clean] = [0, 1].map(() => loop({ turns: 50, send: window }));
  await service.store(clean.batch);
  const [late] = run.steps.splice(4, 1);
  const coming = run.steps.splice(40);
  await service.store(run.batch);

  const { summaries } = await analyse(run.id, 5, () => service.store({ steps: [coming.shift()] }));
  expect(summaries.length).toBeGreaterThanOrEqual(30);
  await analyse(run.id, 1, () => service.store({ steps: [late, ...coming] }));
  expect(await findingsOf(run.id)).toBe(await findingsOf(clean.id));
  expect(await findingsOf(run.id)).toContain("dropped_message");
});

test("a slow analysis cannot undo one that overtook it", async () => {
  const run = loop({ turns: 45, send: window });
  await service.store(run.batch);
  await analyse(run.id, 1, () => analyse(run.id, 4, () => {}));
  expect((await analyse(run.id, 1, () => {})).pending).toBe(false);
});
