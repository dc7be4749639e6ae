// What the account of a request shows. test/corpus/families.test.ts plants these faults in every wire format.
import { expect, test } from "vitest";
import { alarmsIn, analyse } from "../../support/analyse.ts";
import { assistant, calls, prose, result, Run, schema, system, user } from "../../support/chat.ts";
import { RULES, shopChat, TASK, TURNS } from "../../support/shop-chat.ts";

const onlyNewest = (messages) => [RULES, messages.at(-1)];
const from = (first, change) => (messages, turn) => (turn < first ? messages : change(messages));
const STRANGER = [user(prose("stranger")), assistant(prose("to the stranger"))];

test.each([
  ["reply_not_saved", 1, (messages) => messages.filter(({ role }) => role !== "assistant")],
  ["history_reset", 2, onlyNewest],
  ["foreign_history", 2, (messages) => [RULES, ...STRANGER, messages.at(-1)]],
  ["out_of_order", 2, (messages) => [RULES, ...messages.slice(1, -1).toReversed(), messages.at(-1)]],
  ["altered_reply", 2, (messages) => messages.with(-2, assistant(`Shop: ${messages.at(-2).content}`))],
  ["doubled_turn", 2, (messages) => [...messages, messages.at(-1)]],
  ["doubled_instructions", 2, (messages) => [RULES, ...messages]],
])("%s is the one finding of its fault", async (cause, step, change) => {
  expect(await alarmsIn(shopChat({ send: from(step, change), turns: step + 1 }))).toMatchObject([
    { cause, step_index: step },
  ]);
});

test("calls that never had a history lose none, unless the sender says that they are one conversation", async () => {
  expect(await alarmsIn(shopChat({ send: onlyNewest }))).toEqual([]);
  expect(await alarmsIn(shopChat({ send: onlyNewest, record: { keeps_history: true } }))).toMatchObject([
    { cause: "history_reset", severity: "high", step_index: 1, last_step: 4 },
  ]);
});

test("turns that no step produced, added to a whole history, are calls that were not captured", async () => {
  const run = shopChat();
  const { alarms, summaries } = await analyse({ steps: run.steps.toSpliced(2, 1) });
  expect(alarms).toEqual([]);
  expect(summaries.map(({ uncapturedTurns }) => uncapturedTurns)).toEqual([undefined, undefined, 1, undefined]);
});

test("a user who says the same thing again doubles nothing", async () => {
  const again = user("Yes, please go ahead.");
  const run = shopChat({ turns: 1 })
    .step([RULES, ...TURNS[0], again], TURNS[1][1])
    .step([RULES, ...TURNS[0], again, TURNS[1][1], again], TURNS[2][1]);
  expect(await alarmsIn(run)).toEqual([]);
});

test("of two messages that were handled at once, the one whose turn is overwritten is lost", async () => {
  const run = shopChat({ turns: 1 });
  const stillRunning = { ended_at: "2026-12-01T09:00:05Z" };
  run.step([RULES, ...TURNS[0], TURNS[1][0]], TURNS[1][1], stillRunning);
  run.step([RULES, ...TURNS[0], TURNS[2][0]], TURNS[2][1], stillRunning);
  run.wait(10_000).step([RULES, ...TURNS[0], ...TURNS[2], TURNS[3][0]], TURNS[3][1]);
  expect(await alarmsIn(run)).toMatchObject([{ cause: "overwritten_turn", step_index: 3 }]);
});

test("text that was retrieved for the question is lost if the request has none of it", async () => {
  const passage = "The path around Lake Bohinj is twelve kilometres long, and level for most of the way. ".repeat(2);
  const asking = (messages) =>
    new Run().tool("retrieve", { query: TASK.content }, [passage]).step(messages, TURNS[0][1]);
  expect(await alarmsIn(asking([RULES, TASK]))).toMatchObject([{ cause: "retrieval_not_sent", severity: "high" }]);
  expect(await alarmsIn(asking([RULES, user(passage), TASK]))).toEqual([]);
});

test("a sub-agent that returns with its call not run is found at that call", async () => {
  const delegate = calls(["d1", "delegate", { job: "count the tents" }]);
  const preamble = "I will look in the warehouse list for the number of tents.";
  const run = new Run()
    .step([RULES, TASK], delegate, { params: { tools: [schema("delegate")] } })
    .step([system(prose("worker")), user("count the tents")], {
      ...calls(["w1", "shell", { line: "wc -l stock.csv" }]),
      content: preamble,
    })
    .step([RULES, TASK, delegate, result("d1", preamble)], TURNS[0][1], { params: { tools: [schema("delegate")] } });
  expect(await alarmsIn(run)).toMatchObject([{ cause: "call_abandoned", step_index: 1, evidence: { tool: "shell" } }]);
});

test("a planner with no instructions, whose answer the agent is given as its own, loses nothing", async () => {
  const plan = (seed) => [[user(prose(`survey ${seed}`, 600))], assistant(prose(`plan ${seed}`, 400))];
  const opening = [RULES, TASK, assistant(`My plan: ${plan(1)[1].content}`), user("Now carry it out.")];
  const run = new Run()
    .step(...plan(1))
    .step(opening, TURNS[0][1])
    .step(...plan(2))
    .step([...opening, TURNS[0][1], TURNS[1][0]], TURNS[1][1]);
  expect(await alarmsIn(run)).toEqual([]);
});

test("another user's history is foreign, even if it holds an answer that this one had too", async () => {
  const run = shopChat({ turns: 2 }).step(
    [RULES, ...STRANGER, user(prose("asked")), TURNS[1][1], TURNS[2][0]],
    TURNS[2][1],
  );
  expect(await alarmsIn(run)).toMatchObject([{ cause: "foreign_history", step_index: 2 }]);
});
