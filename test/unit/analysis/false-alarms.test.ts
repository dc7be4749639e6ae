// Healthy habits that look like grave faults, each beside the fault that it resembles.
import { describe, expect, test } from "vitest";
import { alarmsIn } from "../../support/analyse.ts";
import { assistant, calls, prose, result, Run, system, user } from "../../support/chat.ts";
import { RULES, shopChat, TASK, TURNS } from "../../support/shop-chat.ts";

const gradesOf = async (run) =>
  (await alarmsIn(run))
    .filter(({ type }) => type !== "cache_break")
    .map(({ cause, severity }) => `${cause} ${severity}`);

describe("examples that are written as turns", () => {
  const examples = (seed) => [user(prose(`example ${seed}`, 80)), assistant(prose(`its answer ${seed}`, 80))];
  const first = () => new Run().step([RULES, TASK], TURNS[0][1]);
  const withExamples = (seedOf) =>
    shopChat({ send: ([, ...history], turn) => [RULES, ...(seedOf(turn) ? examples(seedOf(turn)) : []), ...history] });

  test.each([
    ["come with the second of two separate calls", first().step([RULES, ...examples(1), TURNS[1][0]], TURNS[1][1])],
    ["come with a second try", first().step([RULES, ...examples(1), TASK], TURNS[1][1])],
    ["join a chat at its second turn", withExamples((turn) => turn > 0)],
    ["are chosen anew for each turn", withExamples((turn) => turn + 1)],
  ])("raise nothing when they %s", async (_how, run) => {
    expect(await gradesOf(run)).toEqual([]);
  });

  test("are not the task, whose loss is still found", async () => {
    const send = ([, ...history], turn) => [RULES, ...examples(turn), ...history.slice(turn < 3 ? 0 : 2)];
    expect(await alarmsIn(shopChat({ send }))).toMatchObject([{ severity: "high", step_index: 3 }]);
  });

  test("are foreign where the sender says that the agent keeps its history", async () => {
    const run = first().step([RULES, ...examples(1), TURNS[1][0]], TURNS[1][1], { keeps_history: true });
    expect(await gradesOf(run)).toEqual(["foreign_history high"]);
  });
});

function toolRun(name, sent, { returned, answer = "Here you are." } = {}) {
  const call = calls(["c1", name, { about: "boots" }]);
  const run = new Run().step([RULES, TASK], call);
  if (returned) run.tool(name, { about: "boots" }, returned, { tool_call_id: "c1" });
  return run.step([RULES, TASK, call, result("c1", sent)], assistant(answer));
}

describe("a tool's record with an artifact", () => {
  const content = prose("content", 300);
  const artifact = [{ page_content: prose("document", 2000), metadata: { page: 3 } }];

  test.each([
    ["a pair", [content, artifact]],
    ["a pair with content parts", [[{ type: "text", text: content }], artifact]],
    ["a message", { type: "tool", content, artifact }],
    ["a serialised message", { lc: 1, kwargs: { content, artifact } }],
  ])("is whole if its content was sent, as %s", async (_form, returned) => {
    expect(await gradesOf(toolRun("search", content, { returned }))).toEqual([]);
  });

  test.each([
    ["its content is cut", [content, artifact], content.slice(0, 100)],
    ["the pair is sent, and cut", [content, artifact], JSON.stringify([content, artifact]).slice(0, 600)],
    ["it is a longer list", [content, prose("second"), prose("third")], content],
  ])("is cut if %s", async (_how, returned, sent) => {
    expect(await gradesOf(toolRun("search", sent, { returned }))).toEqual(["cut_on_entry high"]);
  });
});

test.each([
  ["createTicket", '{"id": 4411}', []],
  ["display_chart", "", []],
  ["slack", "Message posted.", []],
  ["crm", '{"success": true}', []],
  ["get_post", "Boots are back in stock.", ["empty_reply high"]],
  ["get_parcel", "Delivered.", ["empty_reply high"]],
  ["createTicket", "Error: the queue is closed", ["empty_reply high"]],
])("an empty reply after %s returned %j gives %j", async (name, sent, grades) => {
  expect(await gradesOf(toolRun(name, sent, { answer: "" }))).toEqual(grades);
});

test.each([
  [5, "Is this spam?", "Spam. The message", []],
  [32, "Answer yes or no: is this spam?", "Yes. The message offers", []],
  [16, "Explain our returns.", "You can return any", ["output_limit low"]],
  [50, "Explain our returns.", "You can return any", ["output_limit high"]],
  [500, "Classify this, and explain.", "Spam. The message", ["output_limit high"]],
  [5, "Classify this.", '{"label": "sp', ["output_limit high"]],
  [5, "Classify this.", "", ["output_limit high"]],
])("a reply cut at %i tokens, asked %j, that says %j gives %j", async (max_tokens, question, answer, grades) => {
  const run = new Run().step([user(question)], assistant(answer), { params: { max_tokens }, finish: "length" });
  expect(await gradesOf(run)).toEqual(grades);
});

describe("a summary with none of the task's words", () => {
  const PARAPHRASE = "A parent wants an inexpensive hiking holiday with their child, avoiding overnight coaches.";
  function summarised(summary, shown = TURNS.slice(0, 3)) {
    const transcript = shown.flat().map(({ content }) => content);
    return shopChat({ turns: 3 })
      .step([system("Condense the transcript."), user(transcript.join("\n"))], assistant(summary))
      .step([RULES, user(summary), TURNS[3][0]], TURNS[3][1]);
  }

  test.each([PARAPHRASE, "Goal: an inexpensive hiking holiday with a child, avoiding overnight coaches."])(
    "is low if it says what the user wants, and does not claim that the task is there: %s",
    async (summary) => {
      expect(await alarmsIn(summarised(summary))).toMatchObject([
        { cause: "compacted", severity: "low", detail: expect.stringContaining("may state it in other words") },
      ]);
    },
  );

  test("is not judged again when later turns leave", async () => {
    const run = summarised(PARAPHRASE)
      .step([RULES, user(PARAPHRASE), ...TURNS[3], TURNS[4][0]], TURNS[4][1])
      .step([RULES, user(PARAPHRASE), ...TURNS[4], user("Do you sell maps?")], assistant("We do."));
    expect(await gradesOf(run)).toEqual(["compacted low", "lost_history low"]);
  });

  test.each([
    "The customer wants boots that suit wet limestone, and gift vouchers that last.",
    "The customer wanted some help. Several questions came up, and all of them were answered.",
  ])("is high if the wish is a later one, or says nothing: %s", async (summary) => {
    expect(await gradesOf(summarised(summary))).toEqual(["summary_lost_task high"]);
  });

  test("is high if its writer never saw the task", async () => {
    expect(await gradesOf(summarised(PARAPHRASE, TURNS.slice(1, 3)))).toEqual(["summariser_lacked_task high"]);
  });
});
