// Faults that leave every request well formed, each beside the healthy habits that look most like it.
import { describe, expect, test } from "vitest";
import { alarmsIn } from "../../support/analyse.ts";
import { assistant, prose, Run, system, user } from "../../support/chat.ts";
import { RULES, shopChat, TASK, TURNS } from "../../support/shop-chat.ts";

const faultsIn = async (run) =>
  (await alarmsIn(run))
    .filter(({ type }) => type !== "cache_break")
    .map(({ cause, step_index }) => `${cause} at ${step_index}`);

/** A step for each list, which names the earlier exchanges that are sent with its question. */
function chatWith(histories) {
  const run = new Run();
  for (const [turn, earlier] of histories.entries()) {
    run.step([RULES, ...earlier.flatMap((each) => TURNS[each]), TURNS[turn][0]], TURNS[turn][1]);
  }
  return run;
}

test.each([
  ["is one exchange behind", [[], [], [0], [0, 1], [0, 1, 2]], ["history_lags at 1"]],
  ["falls behind later", [[], [0], [0], [0, 1], [0, 1, 2]], ["history_lags at 2"]],
  ["is that of two chats in turn", [[], [], [0], [1], [0, 2]], []],
  ["has two edited messages", [[], [0], [0], [0, 2], [0, 2]], []],
  ["gathers separate answers", [[], [], [], [0, 1, 2], [0, 1, 2, 3]], []],
])("a history that %s", async (_how, histories, faults) => {
  expect(await faultsIn(chatWith(histories))).toEqual(faults);
});

describe("a previous_response_id", () => {
  function naming(previous, record) {
    const run = new Run();
    for (const [turn, earlier] of previous.entries()) {
      const [question, answer] = TURNS[turn];
      const output = [{ type: "message", role: "assistant", content: [{ type: "output_text", text: answer.content }] }];
      run.step([], undefined, {
        url: "https://api.openai.com/v1/responses",
        request: { model: "gpt-4o", input: [question], previous_response_id: earlier && `resp_${earlier}` },
        response: { id: `resp_${turn + 1}`, object: "response", status: "completed", output },
        ...record,
      });
    }
    return run;
  }

  test("that is stuck is found, once the calls are known to be one conversation", async () => {
    expect(await faultsIn(naming([undefined, 1, 2, 2, 2]))).toEqual(["history_frozen at 3"]);
    expect(await faultsIn(naming([undefined, 1, 1, 1], { keeps_history: true }))).toEqual(["history_frozen at 2"]);
  });

  test("may move on, or put separate questions to one first response", async () => {
    expect(await faultsIn(naming([undefined, 1, 2, 3], { keeps_history: true }))).toEqual([]);
    expect(await faultsIn(naming([undefined, 1, 1, 1]))).toEqual([]);
  });
});

/** The chat, whose messages `change` alters from the fourth call on. */
const changedLater = (change) => shopChat({ send: (messages, turn) => (turn < 3 ? messages : change(messages)) });

test.each([
  ["has another value", (text) => text.replace("two", "nine"), ["altered_reply at 3"]],
  ["is masked in part", (text) => text.replace("southern shore", "[LOCATION]"), []],
  ["is spaced anew", (text) => text.replaceAll(", ", ",\n"), []],
])("an old reply that later %s", async (_how, edit, faults) => {
  const run = changedLater((messages) => messages.with(2, assistant(edit(messages[2].content))));
  expect(await faultsIn(run)).toEqual(faults);
});

const STRANGERS = [user(prose("stranger", 80)), assistant(prose("to the stranger", 80))];
const NOTE = [user(prose("open files", 80)), assistant("Understood, I will use these files.")];

test.each([
  ["in the middle of the history", 3, STRANGERS, ["inserted_turns at 3"]],
  ["before the history, as examples are", 1, STRANGERS, []],
  ["after the history, as those of uncaptured calls are", 7, STRANGERS, []],
  ["in the middle, and are a program's note", 3, NOTE, []],
])("turns that no call produced, which are %s", async (_where, at, turns, faults) => {
  expect(await faultsIn(changedLater((messages) => messages.toSpliced(at, 0, ...turns)))).toEqual(faults);
});

test.each([
  ["Question: Why isn&#39;t my order here?", true],
  ["Question: Do you stock the &quot;Ridge&quot; boot?", true],
  ["Profile: {&#34;name&#34;: &#34;Ana&#34;}", true],
  ["Translate <p>It isn&#39;t here</p>", false],
  ["How do I decode isn&#39;t in Python?", false],
  ['Your receipt says "O&#39;Brien" for my name.', false],
  ["What does &quot; mean?", false],
])("%j is taken for text that a template escaped: %s", async (text, isEscaped) => {
  const run = new Run().step([RULES, user(text)], assistant("Let me see."));
  expect(await faultsIn(run)).toEqual(isEscaped ? ["html_escaped at 0"] : []);
});

describe("Ollama's own API", () => {
  const event = (message, rest) => ({
    model: "qwen3",
    message: { role: "assistant", content: "", ...message },
    done: false,
    ...rest,
  });
  const ending = (rest) => ({ done: true, done_reason: "stop", eval_count: 4, ...rest });
  const lines = (...events) => events.map((each) => `${JSON.stringify(each)}\n`).join("");
  const call = (run, messages, response, options) =>
    run.step([], undefined, {
      url: "http://localhost:11434/api/chat",
      request: { model: "qwen3", messages, options },
      response,
    });
  const long = [system("Check the fare class and offer help with pets. ".repeat(500)), TASK];

  test.each([
    ["whole", (end) => event({ content: "At nine." }, end)],
    ["streamed", (end) => lines(event({ content: "At " }), event({ content: "nine." }), event({}, end))],
  ])("shows a silent cut by its count, in a reply that is %s", async (_how, replyOf) => {
    const counting = (tokens) => faultsIn(call(new Run(), long, replyOf(ending({ prompt_eval_count: tokens }))));
    expect([await counting(2048), await counting(5100)]).toEqual([["cut_by_server at 0"], []]);
  });

  test("has a streamed call read, so that a change of its arguments is found", async () => {
    const calling = (city) => ({ tool_calls: [{ function: { name: "weather", arguments: { city } } }] });
    const stream = lines(
      event({ thinking: "Look " }),
      event({ thinking: "it up." }),
      event(calling("Bled")),
      event({}, ending()),
    );
    function loop(city) {
      const turn = { role: "assistant", content: "", thinking: "Look it up.", ...calling(city) };
      const messages = [TASK, turn, { role: "tool", tool_name: "weather", content: "Sunny" }];
      return call(call(new Run(), [TASK], stream), messages, event({ content: "It is sunny." }, ending()));
    }
    expect([await faultsIn(loop("Bled")), await faultsIn(loop("Oslo"))]).toEqual([[], ["altered_arguments at 1"]]);
  });

  test.each([
    ["a stream that fails", lines(event({ content: "At" }), { error: "out of memory" }), -1, ["provider_fault at 0"]],
    ["a reply at its limit", event({ content: "At" }, ending({ done_reason: "length" })), 200, ["output_limit at 0"]],
    ["a label at its limit", event({ content: "Yes" }, ending({ done_reason: "length" })), 2, []],
    ["the loading of a model", event({}, ending({ done_reason: "load" })), -1, []],
  ])("has %s judged", async (_what, response, num_predict, faults) => {
    expect(await faultsIn(call(new Run(), [TASK], response, { num_predict }))).toEqual(faults);
  });
});
