// Tool calls without results, and results without calls.
import { expect, test } from "vitest";
import { alarmsIn } from "../../support/analyse.ts";
import { loop } from "../../support/loop.ts";

const without = (index, from) => (messages, turn) => (turn < from ? messages : messages.toSpliced(index, 1));

test("a result that is trimmed from its call is an orphan, with the drop and the provider's refusal attached", async () => {
  const record = (turn) =>
    turn === 5 ? { status: 400, response: { error: { message: "tool_call_ids did not have response messages" } } } : {};
  expect(await alarmsIn(loop({ send: without(3, 5), record }))).toMatchObject([
    {
      type: "orphaned_tool_call",
      step_index: 5,
      evidence: { tool: "read" },
      consequences: [{ type: "dropped_message" }, { type: "model_error" }],
    },
  ]);
});

test("a result without its call is an orphan for as long as it is sent", async () => {
  expect(await alarmsIn(loop({ send: without(2, 2) }))).toMatchObject([
    { type: "orphaned_tool_call", step_index: 2, last_step: 5, count: 4 },
  ]);
});

test("results with no ids answer the calls before them", async () => {
  const send = (messages) => messages.map(({ tool_call_id: _id, ...message }) => message);
  expect(await alarmsIn(loop({ send }))).toEqual([]);
});

test("with no ids, a lost result is an orphan, and the next result goes with its own call", async () => {
  const bare = ({ tool_call_id: _id, ...message }) => ({
    ...message,
    tool_calls: message.tool_calls?.map(({ function: call }) => ({ function: call })),
  });
  expect(await alarmsIn(loop({ send: (messages, turn) => without(5, 2)(messages, turn).map(bare) }))).toMatchObject([
    { type: "orphaned_tool_call", step_index: 2 },
  ]);
});
