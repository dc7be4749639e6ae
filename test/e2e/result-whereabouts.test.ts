// A result is said to be in no request only after every later request was read.
import { expect, test } from "vitest";
import { assistant, calls, prose, result, Run, system, user } from "../support/chat.ts";
import { newId, useService } from "../support/service.ts";

const service = useService();

const [task, delegate, report] = [user(prose("task")), calls(["c1", "research", {}]), prose("report")];
const delegated = () => new Run(newId()).step([task], delegate).tool("research", {}, report);

function work(run, steps) {
  for (let step = 0; step < steps; step++) {
    run.step([system("You research."), user(`Topic ${step}`)], assistant("Done."), { agent_name: "worker" });
  }
  return run;
}

async function firstCalls(run, more) {
  await service.store({ ...run.batch, ...more });
  // Only an analysis that is already stored is read in part.
  await service.call("get_trace", { trace_id: run.id });
  return (await service.call("get_step_context", { trace_id: run.id, step_index: 0 })).tool_calls;
}

test("a result is followed to a planner that gets it 71 steps later", async () => {
  const run = work(delegated(), 70).step([task, delegate, result("c1", report)], assistant("Done."));
  expect(await firstCalls(run)).toMatchObject([{ comparison: "same", inserted_at_step: 71 }]);
});

test("a result that no later step takes is in no request", async () => {
  expect(await firstCalls(work(delegated(), 70))).toMatchObject([{ comparison: "not_inserted" }]);
});

test.each([0, 70])("a result may be in a request of an unknown format, %i steps later", async (steps) => {
  const run = work(delegated(), steps).step([], undefined, {
    url: "https://llm.example/generate",
    request: JSON.stringify({ dialogue: report }),
  });
  expect(await firstCalls(run)).toMatchObject([{ comparison: "unknown" }]);
});

test("a result may be in a request that the sender lost", async () => {
  const run = delegated();
  const { started_at } = run.tool_calls[0];
  const gaps = [{ trace_id: run.id, id: "g", started_at, ended_at: started_at }];
  expect(await firstCalls(run, { gaps })).toMatchObject([{ comparison: "unknown" }]);
});
