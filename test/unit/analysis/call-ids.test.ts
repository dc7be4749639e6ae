// Which recorded tool call a result is joined to, when several are alike.
import { expect, test } from "vitest";
import { analyse } from "../../support/analyse.ts";
import { assistant, calls, result, Run } from "../../support/chat.ts";
import { output, task } from "../../support/loop.ts";

const read = (...ids) => calls(...ids.map((id) => [id, "read", { file: "a" }]));
const linksOf = ({ summaries }) =>
  summaries.map(({ links }) => links.map(({ record, verdict }) => `${record} ${verdict}`));

test("a result with no record does not take the record of another call that returned the same", async () => {
  const call = read("a", "b");
  const run = new Run().step([task], call).tool("read", { file: "a" }, output(0), { tool_call_id: "a" });
  run.step([task, call, result("a", output(0).slice(0, 200)), result("b", output(0))], assistant("Done."));
  expect(linksOf(await analyse(run.batch))).toEqual([[], ["t0 cut"]]);
});

test("a record is joined by its id though its clock runs ahead and another call's is on time", async () => {
  const call = read("a", "b");
  const run = new Run().step([task], call).tool("read", { file: "a" }, output(0), { tool_call_id: "a" });
  run.step([task, call, result("a", output(0)), result("b", output(0).slice(0, 200))], assistant("Done."));
  run.tool("read", { file: "a" }, output(0), { tool_call_id: "b" });
  expect(linksOf(await analyse(run.batch))).toEqual([[], ["t0 same", "t1 cut"]]);
});

test("a result is not compared with a like call that the request does not hold", async () => {
  const call = read("a", "b");
  const run = new Run()
    .step([task], call)
    .tool("read", { file: "a" }, output(0), { tool_call_id: "a" })
    .tool("read", { file: "a" }, output(2), { tool_call_id: "elsewhere" })
    .step([task, call, result("a", output(0)), result("b", output(1))], assistant("Done."));
  expect(linksOf(await analyse(run.batch))).toEqual([[], ["t0 same"]]);
});

test.each([
  ["of the records' own", (turn) => `c${turn}`, (turn) => `span-${turn}`],
  ["reused", () => "c0", () => "c0"],
])("likeness decides where the ids are %s", async (_name, callId, recordId) => {
  const run = new Run();
  const messages = [task];
  for (const turn of [0, 1]) {
    run.step(messages, read(callId(turn))).tool("read", { file: "a" }, output(turn), { tool_call_id: recordId(turn) });
    messages.push(read(callId(turn)), result(callId(turn), output(turn).slice(0, turn ? 200 : undefined)));
  }
  run.step(messages, assistant("Done."));
  expect(linksOf(await analyse(run.batch))).toEqual([[], ["t0 same"], ["t1 cut"]]);
});
