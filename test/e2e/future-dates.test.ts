import { expect, test } from "vitest";
import { assistant, Run, user } from "../support/chat.ts";
import { newId, useService } from "../support/service.ts";

const service = useService();
const NEXT_YEAR = Date.now() + 365 * 86_400_000;

async function storeAt(started_at) {
  const run = new Run(newId()).step([user("Hi")], assistant("Hello"), { started_at, agent_name: "clock" });
  await service.store(run.batch);
  return run.id;
}

async function expectNewest(ids) {
  expect((await service.call("get_trace", { trace_id: "latest" })).trace_id).toBe(ids[0]);
  for (const filter of [{}, { agent_name: "clock" }, { has_anomalies: false }]) {
    const { traces } = await service.call("list_traces", { ...filter, limit: ids.length });
    expect(traces.map((trace) => trace.trace_id)).toEqual(ids);
  }
}

test("a step dated next year is the latest only until another arrives, and keeps its date", async () => {
  const future = await storeAt(NEXT_YEAR);
  await expectNewest([future]);
  await expectNewest([await storeAt(Date.now()), future]);
  expect((await service.call("get_trace", { trace_id: future })).last_step_at).toBe(new Date(NEXT_YEAR).toISOString());
});

test("a trace that release 0.1.0 listed under a future date takes its place too", async () => {
  const future = await storeAt(NEXT_YEAR);
  await expectNewest([future]);
  await service.db
    .prepare("UPDATE labels SET active_at = ?1 WHERE trace = (SELECT id FROM traces WHERE trace_id = ?2)")
    .bind(NEXT_YEAR, future)
    .run();
  await expectNewest([await storeAt(Date.now()), future]);
});
