// Losing the user's task is harm. Losing other old content is housekeeping.
import { expect, test } from "vitest";
import { alarmsIn } from "../../support/analyse.ts";
import { assistant, calls, prose, result, Run, schema, system, user } from "../../support/chat.ts";
import { RULES, shopChat, TASK, TURNS } from "../../support/shop-chat.ts";

const transcriptOf = (turns) =>
  turns
    .flat()
    .map(({ role, content }) => `${role}: ${content}`)
    .join("\n");

/** Three turns, a call that summarises `shown`, and a fourth turn after that summary. */
const summarised = (summary, shown = TURNS.slice(0, 3)) =>
  shopChat({ turns: 3 })
    .step([system("Condense the transcript."), user(transcriptOf(shown))], assistant(summary))
    .step([RULES, user(summary), TURNS[3][0]], TURNS[3][1]);

test.each([
  ["quotes it", `The customer wrote: "${TASK.content}" Boots and vouchers were discussed.`],
  ["paraphrases it", "A parent and Mirela want to hike at Bohinj for at most 640 EUR, with no overnight coach travel."],
  ["paraphrases it with no names", "They want a cheap walking trip around the lake with their daughter, and no buses."],
  [
    "is in German",
    "Die Kundin plant mit ihrer Tochter Mirela eine Wanderung am Bohinj-See, höchstens 640 Euro, kein Nachtbus.",
  ],
  [
    "is in Spanish",
    "La clienta quiere caminar por el lago Bohinj con su hija, por menos de 640 euros y sin autobús nocturno.",
  ],
  [
    "is in Japanese",
    "お客様は娘さんとボーヒン湖を歩く旅行を計画しています。予算は640ユーロ以内で、夜行バスは予約しないでください。靴と商品券についても質問がありました。",
  ],
])("a summary that keeps the task is low, when it %s", async (_how, summary) => {
  expect(await alarmsIn(summarised(summary))).toMatchObject([{ cause: "compacted", severity: "low", step_index: 4 }]);
});

const LOSSY = "The customer asked about boots for wet rock and about gift vouchers, and both were answered.";

test.each([
  ["in English", LOSSY],
  ["in German", "Die Kundin fragte nach Stiefeln für nassen Fels und nach Gutscheinen. Beides wurde beantwortet."],
])("a summary %s that leaves out the task is high, and quotes it", async (_language, summary) => {
  expect(await alarmsIn(summarised(summary))).toMatchObject([
    {
      cause: "summary_lost_task",
      severity: "high",
      step_index: 4,
      detail: expect.stringContaining("step 3, saw the task and left it out"),
      evidence: { before: TASK.content },
    },
  ]);
});

test("a summariser that was not shown the task is named as the cause", async () => {
  expect(await alarmsIn(summarised(LOSSY, TURNS.slice(1, 3)))).toMatchObject([
    { cause: "summariser_lacked_task", severity: "high", detail: expect.stringContaining("never shown the task") },
  ]);
});

test("a window is low while it keeps the task, and high from the step at which the task goes", async () => {
  const send = (messages, turn) => [RULES, ...(turn < 4 ? [TASK] : []), ...messages.slice(2).slice(-3)];
  expect(await alarmsIn(shopChat({ send }))).toMatchObject([
    { cause: "lost_history", severity: "low", step_index: 2 },
    { cause: "lost_task", severity: "high", step_index: 4, evidence: { before: TASK.content } },
  ]);
});

test.each([
  ["a greeting", [user("Hi there"), assistant("Hello, how can I help?")]],
  ["the program's environment", [user(`<environment_context>${prose("environment")}</environment_context>`)]],
  ["a preamble that the program acknowledges itself", [user(prose("preamble")), assistant("Got it. Thanks!")]],
])("the task is known past %s", async (_what, opening) => {
  const withOpening = (kept) => (messages, turn) => [
    RULES,
    ...(turn < 3 ? [...opening, TASK] : kept),
    ...messages.slice(2),
  ];
  const severities = async (kept) =>
    (await alarmsIn(shopChat({ send: withOpening(kept) }))).map(({ severity }) => severity);
  expect(await severities(opening)).toEqual(["high"]);
  expect(await severities([TASK])).not.toContain("high");
});

test("a task that is wrapped in a tag of the program's own is still the task", async () => {
  const wrapped = user(`<brief>${TASK.content}</brief>`);
  const send = (messages, turn) => [RULES, ...(turn < 3 ? [wrapped] : []), ...messages.slice(2)];
  expect(await alarmsIn(shopChat({ send }))).toMatchObject([{ cause: "lost_task", severity: "high", step_index: 3 }]);
});

test("an overflow is high only if the agent does not get past it", async () => {
  const refusal = { status: 400, response: { error: { code: "context_length_exceeded", message: "Too long." } } };
  const run = shopChat({ turns: 3 }).step([RULES, ...TURNS.slice(0, 3).flat(), TURNS[3][0]], undefined, refusal);
  expect(await alarmsIn(run)).toMatchObject([{ cause: "input_limit", severity: "high" }]);
  run.step([RULES, TASK, ...TURNS[2], TURNS[3][0]], TURNS[3][1]);
  expect((await alarmsIn(run)).map(({ severity }) => severity)).not.toContain("high");
});

test("a handoff that passes none of the user's messages loses the task", async () => {
  const transfer = calls(["h1", "transfer_to_planner", { note: "over to you" }]);
  const handedOver = [transfer, result("h1", "Transferred.")];
  const handoff = (passed) =>
    new Run()
      .step([RULES, TASK], transfer, { params: { tools: [schema("transfer_to_planner")] }, agent_name: "triage" })
      .step([system(prose("planner", 300)), ...passed, ...handedOver], assistant("Yes?"), { agent_name: "planner" });
  expect(await alarmsIn(handoff([]))).toMatchObject([
    { cause: "lost_at_handoff", severity: "high", agent_name: "planner" },
  ]);
  expect(await alarmsIn(handoff([TASK]))).toEqual([]);
});
