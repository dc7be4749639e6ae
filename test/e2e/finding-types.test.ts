// Orphans, evictions, errors, loops and held history. findings.test.ts has cuts, mismatches, drops and limits.
import { expect, test } from "vitest";
import { assistant, calls, prose, result, Run, system, user } from "../support/chat.ts";
import { loop, output, rules, task, window } from "../support/loop.ts";
import { newId, useService } from "../support/service.ts";

const service = useService();

async function all(run, more = {}) {
  await service.store({ ...run.batch, ...more });
  return service.findings(run.id);
}
const found = async (run, more) => (await all(run, more)).filter(({ severity }) => severity !== "info");
const without = (index, from) => (messages, turn) => (turn < from ? messages : messages.toSpliced(index, 1));
const tag = (run, text) => ({ tags: [{ trace_id: run.id, label: "policy", texts: [text] }] });

test("a result that is trimmed from its call is an orphan, with the drop and the provider's refusal attached", async () => {
  const record = (turn) =>
    turn === 5 ? { status: 400, response: { error: { message: "tool_call_ids did not have response messages" } } } : {};
  expect(await found(loop({ send: without(3, 5), record }))).toMatchObject([
    {
      type: "orphaned_tool_call",
      step_index: 5,
      evidence: { tool: "read" },
      consequences: [{ type: "dropped_message" }, { type: "model_error" }],
    },
  ]);
});

test("a result without its call is an orphan for as long as it is sent", async () => {
  expect(await found(loop({ send: without(2, 2) }))).toMatchObject([
    { type: "orphaned_tool_call", step_index: 2, last_step: 5, count: 4 },
  ]);
});

test("results with no ids answer the calls before them", async () => {
  const send = (messages) => messages.map(({ tool_call_id: _id, ...message }) => message);
  expect(await found(loop({ send }))).toEqual([]);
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

test("tagged content that leaves is evicted, also when the tag comes late", async () => {
  const run = loop({ send: window });
  await found(run);
  expect(await found(run, tag(run, output(0).slice(100, 200)))).toMatchObject([
    { type: "dropped_message" },
    { type: "tagged_eviction", step_index: 3, severity: "high", count: 1, evidence: { tag: "policy" } },
  ]);
});

test("tagged content that is overwritten is evicted, and content that returns is not", async () => {
  const edited = system(rules.content.replace(rules.content.slice(500, 540), "Anything goes."));
  const lasting = loop({ send: (messages, turn) => (turn < 3 ? messages : messages.with(0, edited)) });
  const passing = loop({ send: (messages, turn) => (turn === 3 ? messages.with(0, edited) : messages) });
  const evictions = async (run) =>
    (await all(run, tag(run, rules.content.slice(480, 560)))).filter(({ type }) => type === "tagged_eviction");
  expect(await evictions(lasting)).toMatchObject([{ step_index: 3, detail: expect.stringContaining("overwritten") }]);
  expect(await evictions(passing)).toEqual([]);
});

test.each([
  ["a rate limit", { status: 429, response: { error: { message: "Slow down" } } }, "429"],
  ["a server fault", { status: 500, response: "Bad gateway" }, "500"],
  [
    "a dead stream",
    { response: 'data: {"choices":[{"index":0,"delta":{"content":"Hi"}}]}\n\n', outcome: "failed" },
    "stream died",
  ],
  ["no connection", { status: undefined, error: "fetch failed" }, "no whole response"],
  [
    "a refusal",
    { response: { choices: [{ message: { refusal: "I can't help." }, finish_reason: "stop" }] } },
    "refused",
  ],
])("%s is a model error, and only info once a retry succeeds", async (_name, failure, words) => {
  const run = new Run(newId()).step([system("It is 09:00."), task], undefined, failure);
  expect(await found(run)).toMatchObject([
    { type: "model_error", step_index: 0, detail: expect.stringContaining(words) },
  ]);
  run.step([system("It is 09:01."), task], assistant("Hello"));
  expect([await found(run), (await all(run))[0].detail]).toEqual([[], expect.stringContaining("retry succeeded")]);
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

function repeating(args, answer, { ask = () => [], turns = 5 } = {}) {
  const run = new Run(newId());
  const messages = [rules, task];
  for (let turn = 0; turn < turns; turn++) {
    const call = calls([`c${turn}`, "status", args(turn)]);
    run.step(messages, call);
    messages.push(call, result(`c${turn}`, answer(turn)), ...ask(turn));
  }
  return run;
}

test("the same call with the same result is a loop from its third time, and a cycle from its fourth", async () => {
  expect(
    await found(
      repeating(
        () => ({}),
        () => "queued",
      ),
    ),
  ).toMatchObject([{ type: "repeated_tool_call", step_index: 3, last_step: 4, evidence: { tool: "status" } }]);
  const cycle = (turns) =>
    found(
      repeating(
        (turn) => ({ job: turn % 2 }),
        () => "queued",
        { turns },
      ),
    );
  expect([await cycle(8), await cycle(9)]).toMatchObject([[], [{ type: "repeated_tool_call" }]]);
});

test.each([
  [
    "other arguments",
    repeating(
      (page) => ({ page }),
      () => "ok",
    ),
  ],
  [
    "other results",
    repeating(
      () => ({}),
      (turn) => `${turn}0% done`,
    ),
  ],
  [
    "a user asking each time",
    repeating(
      () => ({}),
      () => "queued",
      { ask: () => [assistant("Not yet."), user("And now?")] },
    ),
  ],
])("a repeated call with %s is no loop", async (_name, run) => {
  expect(await all(run)).toEqual([]);
});

test.each([
  [102_399, []],
  [102_400, [{ type: "context_pressure" }]],
  [300_000, []],
])("%i tokens in a window of 128,000", async (prompt_tokens, expected) => {
  expect(await found(new Run(newId()).step([task], assistant("Hi"), { usage: { prompt_tokens } }))).toMatchObject(
    expected,
  );
});

function responses(
  run,
  request,
  id,
  item = { type: "message", role: "assistant", content: [{ type: "output_text", text: prose(id) }] },
) {
  return run.step([], undefined, {
    url: "https://api.openai.com/v1/responses",
    request: JSON.stringify(
      {
        model: "gpt-5",
        instructions: rules.content,
        tools: [{ type: "function", name: "read" }],
        x_unknown: { kept: 1 },
        ...request,
      },
      null,
      1,
    ),
    response: { object: "response", id, status: "completed", output: [item] },
  });
}
const readCall = { type: "function_call", call_id: "c1", name: "read", arguments: "{}" };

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

test("with held history, instructions that are not sent again and calls that are not answered are still found", async () => {
  const run = responses(new Run(newId()), { input: task.content, conversation: "conv_1" }, "resp_0", readCall);
  responses(run, { input: "Well?", conversation: { id: "conv_1" }, instructions: undefined }, "resp_1");
  expect(await found(run)).toMatchObject([
    { type: "dropped_message", step_index: 1 },
    { type: "orphaned_tool_call", step_index: 1 },
  ]);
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

test("with no ids, a lost result is an orphan, and the next result goes with its own call", async () => {
  const bare = ({ tool_call_id: _id, ...message }) => ({
    ...message,
    tool_calls: message.tool_calls?.map(({ function: call }) => ({ function: call })),
  });
  expect(await found(loop({ send: (messages, turn) => without(5, 2)(messages, turn).map(bare) }))).toMatchObject([
    { type: "orphaned_tool_call", step_index: 2 },
  ]);
});
