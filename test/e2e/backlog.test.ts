// Filters and the fleet's health read what analysis stored, so that must be current, or the answer must say it is not.
import { expect, test } from "vitest";
import { assistant, completion, Run, user } from "../support/chat.ts";
import { newId, useService } from "../support/service.ts";

const service = useService();

async function flagged(id) {
  const { analysis, traces } = await service.call("list_traces", { id_prefix: id, has_anomalies: true });
  return { analysis, count: traces.length };
}

async function whileSavesFail(work) {
  await service.db.exec("CREATE TRIGGER fault BEFORE INSERT ON analysis BEGIN SELECT RAISE(ABORT, 'Lost'); END");
  return work().finally(() => service.db.exec("DROP TRIGGER fault"));
}

test("a filter by findings is pending for as long as an analysis cannot be saved", async () => {
  const refused = { status: 400, response: { error: { message: "Refused" } } };
  const run = new Run(newId()).step([user("Hi")], assistant("Yes"), refused);
  await service.store(run.batch);
  expect(await whileSavesFail(() => flagged(run.id))).toEqual({ analysis: "pending", count: 0 });
  expect(await flagged(run.id)).toEqual({ analysis: undefined, count: 1 });
});

const setModels = (models) => service.send("PATCH", "/v1/projects/default", { models });

test("a trace that was read under a setting since taken back is analysed again", async () => {
  const response = completion(assistant("Yes"), { usage: { prompt_tokens: 90, completion_tokens: 1 } });
  const run = new Run(newId()).step([user("Hi")], assistant("Yes"), { response });
  await service.store(run.batch);
  expect((await flagged(run.id)).count).toBe(0);
  await setModels({ "gpt-*": { context_window: 100 } });
  expect((await service.call("get_trace", { trace_id: run.id })).has_anomalies).toBe(true);
  await setModels({});
  expect(await flagged(run.id)).toEqual({ analysis: undefined, count: 0 });
});

test("a trace that was queued under a setting since taken back leaves the queue", async () => {
  const run = new Run(newId()).step([user("Hi")], assistant("Yes"));
  await service.store(run.batch);
  await flagged(run.id);
  await setModels({ "gpt-*": { context_window: 100 } });
  await whileSavesFail(() => flagged(run.id));
  await setModels({});
  await flagged(run.id);
  expect(await service.db.prepare("SELECT count(*) AS n FROM chores WHERE task = 'analyse'").first("n")).toBe(0);
});
