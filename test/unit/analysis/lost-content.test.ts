// What a request lacks that an earlier one had.
import { expect, test } from "vitest";
import { alarmsIn, findingsIn } from "../../support/analyse.ts";
import { Run, system, user } from "../../support/chat.ts";
import { readCall, responses } from "../../support/held-history.ts";
import { loop, rules, tag, task, window } from "../../support/loop.ts";

test("content that is later replaced by a placeholder is a truncation", async () => {
  const send = (messages) =>
    messages.map((message, at) =>
      message.role === "tool" && at < messages.length - 4 ? { ...message, content: "[omitted]" } : message,
    );
  expect(await alarmsIn(loop({ send }))).toMatchObject([
    { type: "truncation", step_index: 3, count: 3, evidence: { strategy: "placeholder" } },
  ]);
});

test("a sliding window of constant length is one drop", async () => {
  expect(await alarmsIn(loop({ send: window }))).toMatchObject([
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
  expect(await alarmsIn(loop({ send: (messages, turn) => messages.slice(isLost(turn) ? 1 : 0) }))).toMatchObject([
    { type: "dropped_message", step_index: 3, severity: "high", count: 1 },
  ]);
});

test('a system prompt that became "undefined" is a drop', async () => {
  const send = (messages, turn) => (turn < 3 ? messages : [system("undefined"), ...messages.slice(1)]);
  expect(await alarmsIn(loop({ send }))).toMatchObject([{ type: "dropped_message", step_index: 3, severity: "high" }]);
});

test("a compaction is a drop of low severity", async () => {
  const send = (messages, turn) =>
    turn < 4
      ? messages
      : [rules, user("Summary of the conversation so far: four files were read."), ...messages.slice(10)];
  expect(await alarmsIn(loop({ send }))).toMatchObject([{ type: "dropped_message", step_index: 4, severity: "low" }]);
});

test("a gap that the sender reports raises no drop", async () => {
  const run = loop({ send: (messages, turn) => (turn < 3 ? messages : [rules, ...messages.slice(4)]) });
  const gaps = [{ trace_id: run.id, started_at: run.tool_calls[2].started_at, count: 1 }];
  expect(await alarmsIn(run)).toMatchObject([{ type: "dropped_message", step_index: 3 }]);
  expect(await alarmsIn(run, { gaps })).toEqual([]);
});

test("tagged content that is overwritten is evicted, and content that returns is not", async () => {
  const edited = system(rules.content.replace(rules.content.slice(500, 540), "Anything goes."));
  const lasting = loop({ send: (messages, turn) => (turn < 3 ? messages : messages.with(0, edited)) });
  const passing = loop({ send: (messages, turn) => (turn === 3 ? messages.with(0, edited) : messages) });
  const evictions = async (run) =>
    (await findingsIn(run, tag(run, rules.content.slice(480, 560)))).filter(({ type }) => type === "tagged_eviction");
  expect(await evictions(lasting)).toMatchObject([{ step_index: 3, detail: expect.stringContaining("overwritten") }]);
  expect(await evictions(passing)).toEqual([]);
});

test("with held history, instructions that are not sent again and calls that are not answered are still found", async () => {
  const run = responses(new Run(), { input: task.content, conversation: "conv_1" }, "resp_0", readCall);
  responses(run, { input: "Well?", conversation: { id: "conv_1" }, instructions: undefined }, "resp_1");
  expect(await alarmsIn(run)).toMatchObject([
    { type: "dropped_message", step_index: 1 },
    { type: "orphaned_tool_call", step_index: 1 },
  ]);
});
