import { describe, expect, test } from "vitest";
import { alarmsIn, findingsIn } from "../../support/analyse.ts";
import { cachePair, rules } from "../../support/cache-pair.ts";
import { assistant, calls, prose, result, Run, system, user } from "../../support/chat.ts";
import { exchange, FORMATS } from "../../support/formats.ts";
import { FORMS } from "../../support/forms.ts";

describe.each(Object.entries(FORMATS))("in %s", (_name, format) => {
  test("an empty reply that ends the work is found", async () => {
    expect(await alarmsIn(exchange(format, { answer: "" }))).toMatchObject([
      { type: "model_error", severity: "high", step_index: 1, detail: expect.stringContaining("no text") },
    ]);
  });

  test("a call that stays forced after its result is found, and one that is forced once is not", async () => {
    for (const forced of format.forced) {
      expect(await alarmsIn(exchange(format, { settings: [forced, forced], answer: null }))).toMatchObject([
        { type: "forced_tool_call", step_index: 1, evidence: { tool: "weather" } },
      ]);
      expect(await alarmsIn(exchange(format, { settings: [forced, format.free] }))).toEqual([]);
    }
    expect(await alarmsIn(exchange(format, { settings: [format.free, format.free], answer: null }))).toEqual([]);
  });
});

test("a call may stay forced to be corrected, or beside a tool that gives the answer", async () => {
  const chat = FORMATS["openai-chat"];
  const [named, any] = chat.forced;
  const corrected = { settings: [named, named], answer: null, output: "Validation error: city is too short" };
  const tools = ["weather", "final_result"].map((name) => ({
    type: "function",
    function: { name, description: "Does." },
  }));
  const withExit = {
    settings: [
      { ...any, tools },
      { ...any, tools },
    ],
    answer: null,
  };
  expect([await alarmsIn(exchange(chat, corrected)), await alarmsIn(exchange(chat, withExit))]).toEqual([[], []]);
});

test("an empty reply is harmless if the agent asked again, the answer was given, or the output is not text", async () => {
  const ask = [user("When does the boat leave?")];
  const sent = [...ask, calls(["c1", "send_message", { text: "At nine." }]), result("c1", "Sent.")];
  const runs = [
    new Run().step(ask, assistant("")).step(ask, assistant("At nine.")),
    new Run().step(ask, assistant("")).step([...ask, user("Go on.")], assistant("At nine.")),
    new Run().step(sent, assistant("")),
    new Run().step(ask, assistant(null), { usage: { prompt_tokens: 9, completion_tokens: 240 } }),
  ];
  for (const run of runs) expect(await alarmsIn(run)).toEqual([]);
});

describe("a server's count of the input", () => {
  const local = (prompt_tokens) => ({ url: "http://localhost:11434/v1/chat/completions", usage: { prompt_tokens } });
  const manual = system("Check the fare class and offer help with pets. ".repeat(500));
  const opening = [manual, user("When does the boat leave?")];
  const counted = (messages, tokens) => new Run().step(messages, assistant("At nine."), local(tokens));

  test("shows a cut if it is far below what was sent", async () => {
    expect(await alarmsIn(counted(opening, 2048))).toMatchObject([{ type: "truncation", severity: "high" }]);
  });

  test("shows none if it is near, if the text packs well, or if it leaves out a cached prefix", async () => {
    const cached = counted(opening, 5100);
    cached.step([...opening, assistant("At nine."), user(prose("more", 3000))], assistant("Yes."), local(800));
    for (const run of [counted(opening, 4200), counted([user("=-".repeat(20_000))], 700), cached]) {
      expect(await alarmsIn(run)).toEqual([]);
    }
  });
});

describe("a cache marker on the instructions alone", () => {
  function chat({ length, marksEnd = false, usage }) {
    const run = new Run();
    const messages = [system(rules)];
    for (let turn = 0; turn < 3; turn++) {
      messages.push(user(prose(`question ${turn}`, length)));
      const request = FORMS.anthropic.request({ model: "claude-sonnet-4-5", messages });
      if (!marksEnd) delete request.messages.at(-1).content.at(-1).cache_control;
      const reply = assistant(prose(`answer ${turn}`));
      run.step([], undefined, {
        url: FORMS.anthropic.url,
        request,
        response: { ...FORMS.anthropic.response({ reply }), usage },
      });
      messages.push(reply);
    }
    return alarmsIn(run);
  }

  test("leaves a long history to be billed again", async () => {
    expect(await chat({ length: 8000 })).toMatchObject([
      { type: "cache_break", step_index: 0, last_step: 2, evidence: { path: "system[0]" } },
    ]);
  });

  test("is right for a short chat, with a marker at the end, or if the provider cached it all", async () => {
    expect(await chat({ length: 200 })).toEqual([]);
    expect(await chat({ length: 8000, marksEnd: true })).toEqual([]);
    expect(await chat({ length: 8000, usage: { input_tokens: 5, cache_read_input_tokens: 6000 } })).toEqual([]);
  });
});

test.each([
  ["Time: 09:00:00", "Time: 09:00:07", true],
  ["It is Monday, 4 May.", "It is Tuesday, 5 May.", true],
  ["Session 3f9a2c1e", "Session 77b0d4aa", true],
  ["Refunds take 30 days.", "Refunds take 14 days.", false],
  ["Rule 1: be brief.", "Rule 1: answer in 2 lines.", false],
  ["Order 12 left at 09:00.", "[order 12 is in the archive]", false],
])("the edit from %j to %j is taken for a time or an id: %s", async (was, now, isStamp) => {
  const run = cachePair(FORMS.openai, { prompt: `${now}\n${rules}` }, { both: { prompt: `${was}\n${rules}` } });
  const { detail, remedy } = (await findingsIn(run)).find(({ type }) => type === "cache_break");
  expect([/like a time/.test(detail), /the time/.test(remedy)]).toEqual([isStamp, isStamp]);
});
