// Findings as the service keeps and serves them: late records, filters and new versions.
// What each detector finds is tested in test/unit/analysis.
import { expect, test } from "vitest";
import { calls, prose, result, Run, system } from "../support/chat.ts";
import { readCall, responses } from "../support/held-history.ts";
import { loop, output, rules, tag, task, window } from "../support/loop.ts";
import { newId, useService } from "../support/service.ts";

const service = useService();

async function all(run, more = {}) {
  await service.store({ ...run.batch, ...more });
  return service.findings(run.id);
}
const found = async (run, more) => (await all(run, more)).filter(({ severity }) => severity !== "info");

test("cut output and refused input are budget overflows, and types filters them", async () => {
  const refusal = {
    status: 400,
    response: {
      error: { code: "context_length_exceeded", message: "This model's maximum context length is 128000 tokens." },
    },
  };
  const run = loop({ send: window, record: (turn) => [{}, { finish: "length" }][turn] ?? (turn === 5 ? refusal : {}) });
  await service.store(run.batch);
  expect(await service.call("find_context_anomalies", { trace_id: run.id, types: ["budget_overflow"] })).toMatchObject({
    count: 2,
    anomalies: [{ step_index: 1 }, { step_index: 5 }],
  });
});

test("the cache break after a drop is its consequence, and a filter by type still finds it", async () => {
  const long = system(prose("long", 8000));
  const run = loop({ send: (messages) => window(messages).with(0, long) });
  expect(await found(run)).toMatchObject([
    { type: "dropped_message", consequences: [{ type: "cache_break", step_index: 2, count: 4 }] },
  ]);
  expect(
    (await service.call("find_context_anomalies", { trace_id: run.id, types: ["cache_break"] })).anomalies,
  ).toMatchObject([{ type: "cache_break", caused_by: { type: "dropped_message", step_index: 2 } }]);
});

test("a late tool result changes the findings, and the trace's flag", async () => {
  const run = loop({ insert: (text) => text.slice(0, 300) });
  const flag = async () => (await service.call("list_traces", { query: run.id })).traces[0].has_anomalies;
  expect([await found(run, { tool_calls: [] }), await flag()]).toEqual([[], false]);
  expect(await found(run)).toMatchObject([{ type: "truncation", step_index: 1 }]);
  expect(await flag()).toBe(true);
});

test("tagged content that leaves is evicted, also when the tag comes late", async () => {
  const run = loop({ send: window });
  await found(run);
  expect(await found(run, tag(run, output(0).slice(100, 200)))).toMatchObject([
    { type: "dropped_message" },
    { type: "tagged_eviction", step_index: 3, severity: "high", count: 1, evidence: { tag: "policy" } },
  ]);
});

test("a tool that throws is graver the less follows it, and only info once a retry succeeds", async () => {
  const [first, second] = [calls(["a", "pay", { amount: 5 }]), calls(["b", "pay", { amount: 6 }])];
  const run = new Run(newId())
    .step([task], first)
    .wait(120_000)
    .tool("pay", { amount: 5 }, undefined, { error: "card declined" });
  const severities = async () => (await all(run)).map(({ type, severity, step_index }) => [type, severity, step_index]);
  await service.store({ steps: run.steps });
  await service.findings(run.id);
  expect(await all(run)).toMatchObject([
    { type: "tool_error", severity: "high", step_index: 0, evidence: { tool: "pay", after: "card declined" } },
  ]);
  run.step([task, first, result("a", "Error: card declined")], second);
  expect(await severities()).toEqual([["tool_error", "medium", 1]]);
  run.tool("pay", { amount: 6 }, "paid");
  expect(await severities()).toEqual([["tool_error", "low", 1]]);
  run.tool("pay", { amount: 5 }, "paid");
  expect(await severities()).toEqual([["tool_error", "info", 1]]);
});

test("a gap that the sender reports is listed, and raises no drop", async () => {
  const run = loop({ send: (messages, turn) => (turn < 3 ? messages : [rules, ...messages.slice(4)]) });
  const gaps = [{ trace_id: run.id, started_at: run.tool_calls[2].started_at, count: 1 }];
  expect(await found(run, { gaps })).toEqual([]);
  expect((await service.call("get_trace", { trace_id: run.id })).gaps).toMatchObject([{ lost_records: 1 }]);
});

test("history that the provider holds is linked or labelled unseen, and never dropped", async () => {
  const run = responses(
    new Run(newId()),
    { input: task.content, previous_response_id: "resp_elsewhere" },
    "resp_0",
    readCall,
  );
  responses(
    run,
    { input: [{ type: "function_call_output", call_id: "c1", output: "42" }], previous_response_id: "resp_0" },
    "resp_1",
  );
  responses(run, { input: "And then?", previous_response_id: "resp_1" }, "resp_2");
  expect(await found(run, tag(run, task.content))).toEqual([]);
  const step = (step_index) => service.call("get_step_context", { trace_id: run.id, step_index });
  expect(await step(0)).toMatchObject({
    held_by_provider: [{ captured_at_step: null }],
    notes: [expect.stringContaining("unseen")],
  });
  expect(await step(2)).toMatchObject({
    held_by_provider: [{ captured_at_step: 1 }],
    model_call: { params: { x_unknown: { kept: 1 } } },
  });
  expect((await service.bytes(run.id, 2)).toString()).toBe(run.steps[2].request);
  const { matches } = await service.call("search_context", { trace_id: run.id, query: task.content.slice(0, 40) });
  expect(matches).toMatchObject([{ last_seen: { step_index: 2 }, steps_seen: 3 }]);
});

test("a new analysis version rebuilds stored findings, without anyone opening the trace", async () => {
  const run = loop({ send: window });
  await found(run);
  await service.db.batch([
    service.db.prepare("UPDATE traces SET analysis_version = 'old', has_anomalies = 0 WHERE trace_id = ?").bind(run.id),
    service.db.prepare(`INSERT OR REPLACE INTO upkeep VALUES ('analysed default', '["old",null]')`),
  ]);
  await service.cron();
  expect(await service.db.prepare("SELECT has_anomalies FROM traces WHERE trace_id = ?").bind(run.id).first()).toEqual({
    has_anomalies: 1,
  });
});
