// What a tool returned, against what reached the model.
import { expect, test } from "vitest";
import { alarmsIn } from "../../support/analyse.ts";
import { assistant, calls, result, Run } from "../../support/chat.ts";
import { loop, output, task } from "../../support/loop.ts";

test("a cut result is one finding, with its strategy, sizes and place, however often it is cut", async () => {
  expect(await alarmsIn(loop({ insert: (text, turn) => (turn >= 2 ? text.slice(0, 300) : text) }))).toEqual([
    expect.objectContaining({
      type: "truncation",
      step_index: 3,
      step_id: "s3",
      last_step: 5,
      count: 3,
      severity: "high",
      byte_delta: 300 - output(2).length,
      evidence: expect.objectContaining({
        strategy: "tail-cut",
        tool: "read",
        tool_call: "t2",
        path: "messages[7].content",
        offset: 300,
      }),
    }),
  ]);
});

test("parallel results given to each other's calls are a mismatch", async () => {
  const call = calls(["a", "read", { file: "a" }], ["b", "read", { file: "b" }]);
  const run = new Run()
    .step([task], call)
    .tool("read", { file: "b" }, output("b"))
    .tool("read", { file: "a" }, output("a"));
  run.step([task, call, result("a", output("b")), result("b", output("a"))], assistant("Done"));
  expect(await alarmsIn(run)).toMatchObject([
    { type: "tool_result_mismatch", step_index: 1, count: 2, detail: expect.stringContaining("another call's") },
  ]);
});

test("a stale result for a repeated call is a mismatch", async () => {
  const [first, second] = [calls(["a", "status", {}]), calls(["b", "status", {}])];
  const history = [task, first, result("a", "The job is still queued")];
  const run = new Run()
    .step([task], first)
    .tool("status", {}, "The job is still queued")
    .step(history, second)
    .tool("status", {}, "Finished with 3 errors");
  run.step([...history, second, result("b", "The job is still queued")], assistant("Waiting"));
  expect(await alarmsIn(run)).toMatchObject([{ type: "tool_result_mismatch", step_index: 2 }]);
});

test("tool calls with neither ids nor times are joined by name and arguments", async () => {
  const run = loop({ insert: (text, turn) => (turn === 3 ? text.slice(-300) : text) });
  const tool_calls = run.tool_calls.map(({ id: _id, started_at: _at, ...call }) => call).reverse();
  expect(await alarmsIn(run, { tool_calls })).toMatchObject([
    { type: "truncation", step_index: 4, count: 1, evidence: { strategy: "head-cut" } },
  ]);
});

test("a result that reaches a later step than the next is not lost", async () => {
  const call = calls(["c", "look", {}]);
  const run = new Run().step([task], call).tool("look", {}, output(0)).step([task], call);
  expect(await alarmsIn(run)).toMatchObject([{ type: "dropped_message" }]);
  expect(await alarmsIn(run.step([task, call, result("c", output(0))], assistant("Done")))).toEqual([]);
});

test("a slight first cut does not hide a grave later one", async () => {
  const run = loop({ insert: (whole, turn) => whole.slice(0, { 1: -30, 4: 20 }[turn]) });
  expect(await alarmsIn(run)).toMatchObject([
    { step_index: 2, severity: "high", worst: { step_index: 5, evidence: { bytes_after: 20 } } },
  ]);
});
