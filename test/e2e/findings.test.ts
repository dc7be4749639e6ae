import { expect, test } from "vitest";
import { assistant, calls, prose, result, Run, schema, system, user } from "../support/chat.ts";
import { loop, output, rules, task, window } from "../support/loop.ts";
import { newId, useService } from "../support/service.ts";

const service = useService();

async function found(run, more = {}) {
  await service.store({ ...run.batch, ...more });
  return (await service.findings(run.id)).filter((finding) => finding.severity !== "info");
}

test("a cut result is one finding, with its strategy, sizes and place, however often it is cut", async () => {
  expect(await found(loop({ insert: (text, turn) => (turn >= 2 ? text.slice(0, 300) : text) }))).toEqual([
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

test("content that is later replaced by a placeholder is a truncation", async () => {
  const send = (messages) =>
    messages.map((message, at) =>
      message.role === "tool" && at < messages.length - 4 ? { ...message, content: "[omitted]" } : message,
    );
  expect(await found(loop({ send }))).toMatchObject([
    { type: "truncation", step_index: 3, count: 3, evidence: { strategy: "placeholder" } },
  ]);
});

test("parallel results given to each other's calls are a mismatch", async () => {
  const call = calls(["a", "read", { file: "a" }], ["b", "read", { file: "b" }]);
  const run = new Run(newId())
    .step([task], call)
    .tool("read", { file: "b" }, output("b"))
    .tool("read", { file: "a" }, output("a"));
  run.step([task, call, result("a", output("b")), result("b", output("a"))], assistant("Done"));
  expect(await found(run)).toMatchObject([
    { type: "tool_result_mismatch", step_index: 1, count: 2, detail: expect.stringContaining("another call's") },
  ]);
});

test("a stale result for a repeated call is a mismatch", async () => {
  const [first, second] = [calls(["a", "status", {}]), calls(["b", "status", {}])];
  const history = [task, first, result("a", "The job is still queued")];
  const run = new Run(newId())
    .step([task], first)
    .tool("status", {}, "The job is still queued")
    .step(history, second)
    .tool("status", {}, "Finished with 3 errors");
  run.step([...history, second, result("b", "The job is still queued")], assistant("Waiting"));
  expect(await found(run)).toMatchObject([{ type: "tool_result_mismatch", step_index: 2 }]);
});

test("a sliding window of constant length is one drop", async () => {
  expect(await found(loop({ send: window }))).toMatchObject([
    {
      type: "dropped_message",
      step_index: 2,
      last_step: 5,
      byte_delta: -task.content.length,
      evidence: { compared_with_step: 1 },
    },
  ]);
});

test.each([
  ["from then on", (turn) => turn >= 3],
  ["for one call", (turn) => turn === 3],
])("a system prompt lost %s is a drop", async (_name, isLost) => {
  expect(await found(loop({ send: (messages, turn) => messages.slice(isLost(turn) ? 1 : 0) }))).toMatchObject([
    { type: "dropped_message", step_index: 3, severity: "high", count: 1 },
  ]);
});

test('a system prompt that became "undefined" is a drop', async () => {
  const send = (messages, turn) => (turn < 3 ? messages : [system("undefined"), ...messages.slice(1)]);
  expect(await found(loop({ send }))).toMatchObject([{ type: "dropped_message", step_index: 3, severity: "high" }]);
});

test("context that is retrieved for the newest question only raises no alarm", async () => {
  const run = new Run(newId());
  const history = [rules];
  for (let turn = 0; turn < 4; turn++) {
    const [question, answer] = [prose(`q${turn}`, 60), assistant(prose(`a${turn}`))];
    run.step([...history, user(`Context:\n${output(turn)}\n\nQuestion: ${question}`)], answer);
    history.push(user(question), answer);
  }
  expect(await found(run)).toEqual([]);
});

test("a compaction is a drop of low severity", async () => {
  const send = (messages, turn) =>
    turn < 4
      ? messages
      : [rules, user("Summary of the conversation so far: four files were read."), ...messages.slice(10)];
  expect(await found(loop({ send }))).toMatchObject([{ type: "dropped_message", step_index: 4, severity: "low" }]);
});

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

test("a late tool result changes the findings, and the trace's flag", async () => {
  const run = loop({ insert: (text) => text.slice(0, 300) });
  const flag = async () => (await service.call("list_traces", { query: run.id })).traces[0].has_anomalies;
  expect([await found(run, { tool_calls: [] }), await flag()]).toEqual([[], false]);
  expect(await found(run)).toMatchObject([{ type: "truncation", step_index: 1 }]);
  expect(await flag()).toBe(true);
});

test("tool calls with neither ids nor times are joined by name and arguments", async () => {
  const run = loop({ insert: (text, turn) => (turn === 3 ? text.slice(-300) : text) });
  const tool_calls = run.tool_calls.map(({ id: _id, started_at: _at, ...call }) => call).reverse();
  expect(await found(run, { tool_calls })).toMatchObject([
    { type: "truncation", step_index: 4, count: 1, evidence: { strategy: "head-cut" } },
  ]);
});

test("a gap that the sender reports raises no drop", async () => {
  const run = loop({ send: (messages, turn) => (turn < 3 ? messages : [rules, ...messages.slice(4)]) });
  const gaps = [{ trace_id: run.id, started_at: run.tool_calls[2].started_at, count: 1 }];
  expect(await found(run, { gaps })).toEqual([]);
  expect((await service.call("get_trace", { trace_id: run.id })).gaps).toMatchObject([{ lost_records: 1 }]);
});

test.each([
  ["a plain loop", {}],
  [
    "results sent as wrapped JSON",
    { insert: (text) => [{ type: "text", text: JSON.stringify({ result: text }, null, 2) }] },
  ],
  [
    "a side call with its own instructions",
    { after: (run, messages) => run.step([system("Write a title."), ...messages.slice(-2)], assistant("A title")) },
  ],
  [
    "a side call with no instructions",
    { after: (run, messages) => run.step([...messages.slice(1), user("Is this safe?")], assistant("Yes")) },
  ],
  [
    "a fan-out under one system prompt",
    {
      after: (run, _messages, turn) =>
        [1, 2].map((n) =>
          run.step([rules, user(prose(`${turn} ${n}`))], assistant(prose(n)), { params: { tools: [schema("read")] } }),
        ),
    },
  ],
  [
    "a regenerated answer",
    {
      after: (run, messages) => run.step(messages, assistant(prose("again")), { params: { tools: [schema("read")] } }),
    },
  ],
  [
    "a note appended to each call",
    { send: (messages, turn) => [...messages, user(`Screen: ${prose(`screen ${turn}`, 900 - 150 * turn)}`)] },
  ],
  [
    "a one-token classifier",
    { record: () => ({ finish: "length", params: { max_tokens: 1, tools: [schema("read")] } }) },
  ],
])("%s raises no alarm", async (_name, shape) => {
  expect(await found(loop(shape))).toEqual([]);
});
