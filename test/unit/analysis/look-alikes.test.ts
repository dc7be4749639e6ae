// Faults in the history, each beside the healthy habits that look most like it.
import { expect, test } from "vitest";
import { caveatOf, coverageOf } from "../../../worker/analysis/coverage/coverage.ts";
import { alarmsIn, analyse } from "../../support/analyse.ts";
import { assistant, calls, prose, result, Run, schema, system, user } from "../../support/chat.ts";
import { RULES, shopChat, TASK, TURNS } from "../../support/shop-chat.ts";

const HISTORY = TURNS.flat();
const TOOLS = { params: { tools: [schema("search")] } };
const OTHER_MODEL = { params: { model: "gpt-4o-mini" } };

const withoutCacheBreaks = (alarms) => alarms.filter(({ type }) => type !== "cache_break");

/** The chat, whose answers are stored as `store` makes them. */
const storing = (store, { prompt = RULES, turns } = {}) =>
  shopChat({
    turns,
    send: ([, ...history]) => [
      prompt,
      ...history.map((message) => (message.role === "assistant" ? assistant(store(message.content)) : message)),
    ],
  });

const firstWords = (text) => text.split(" ").slice(0, 6).join(" ");

/** An agent that makes the same call again and again. `after` gives the messages that answer it. */
function repeating(after, { call = (id) => calls([id, "search", { page: "next" }]) } = {}) {
  const run = new Run();
  const messages = [RULES, TASK];
  for (let turn = 0; turn < 5; turn++) {
    run.step(messages, call(`c${turn}`));
    messages.push(call(`c${turn}`), ...after(`c${turn}`, turn));
  }
  return run;
}

const retrieving = (tool, question, texts) =>
  new Run().tool(
    tool,
    { query: question.content },
    texts.map((text) => ({ text })),
  );

const searchCall = (id, place) => [id, "search", { place }];
const MEMORY = `\n\nMemories:\n${prose("memory", 300)}`;
const CHINESE_QUESTION = user("退货政策是什么，需要多少天");
const CHINESE_PASSAGE =
  "根据本店的退货政策，顾客可以在收到商品后的三十天内申请无理由退货。商品必须保持原包装完好，并附带购物发票。";

test.each([
  ["only the last piece of a stream is stored", storing((text) => text.split(" ").at(-1)), "altered_reply", 1],
  ["the pieces of a stream lose their spaces", storing((text) => text.replaceAll(" ", "")), "altered_reply", 1],
  ["every answer is cut between words", storing(firstWords), "altered_reply", 1],
  ["answers are stored as blanks", storing(() => " "), "reply_not_saved", 1],
  [
    "answers are stored as printed parts",
    storing((text) => `[{'type': 'text', 'text': '${text}'}]`),
    "stringified_value",
    1,
  ],
  [
    "a limit keeps the oldest turns",
    shopChat({ send: (messages) => [...messages.slice(0, -1).slice(0, 5), messages.at(-1)] }),
    "history_frozen",
    3,
  ],
  [
    "the newest message is left out",
    shopChat({ turns: 3, send: (messages, turn) => (turn < 2 ? messages : messages.slice(0, -1)) }),
    "message_not_sent",
    2,
  ],
  [
    "the newest message goes before the history",
    shopChat({ send: (messages) => [RULES, messages.at(-1), ...messages.slice(1, -1)] }),
    "out_of_order",
    1,
  ],
  [
    "the history is sorted by role",
    shopChat({
      send: (messages) => [
        RULES,
        ...messages.slice(1, -1).toSorted((a, b) => b.role.localeCompare(a.role)),
        messages.at(-1),
      ],
    }),
    "out_of_order",
    2,
  ],
  [
    "the prompt is appended to itself in one line",
    shopChat({ send: (messages, turn) => messages.with(0, system(`${RULES.content} `.repeat(turn + 1))) }),
    "doubled_instructions",
    1,
  ],
  [
    "the history is in the prompt too",
    shopChat({
      send: (messages) =>
        messages.with(
          0,
          system(
            messages
              .slice(0, -1)
              .map(({ content }) => content)
              .join("\n") || RULES.content,
          ),
        ),
    }),
    "doubled_turn",
    1,
  ],
  [
    "a memory is stored at the end of each message",
    shopChat({
      send: (messages) => messages.map((each) => (each.role === "user" ? user(each.content + MEMORY) : each)),
    }),
    "accumulated_block",
    1,
  ],
  ["the task is appended at every round", repeating((id, turn) => [result(id, prose(turn)), TASK]), "doubled_turn", 1],
  [
    "an error comes back with a new request id",
    repeating((id, turn) => [result(id, `{"error":"bad filter","request_id":"req_${turn}"}`)]),
    "loop",
    3,
  ],
  [
    "a call in text repeats, and no tool is recorded",
    repeating(() => [user("Observation: nothing matches")], {
      call: () => assistant("Action: search\nAction Input: huts"),
    }),
    "loop",
    3,
  ],
  [
    "a stream's assembler doubles a tool's name",
    new Run()
      .step([RULES, TASK], calls(searchCall("a", "Bohinj")), TOOLS)
      .step(
        [RULES, TASK, calls(["a", "searchsearch", { place: "Bohinj" }]), result("a", "Two huts.")],
        HISTORY[1],
        TOOLS,
      ),
    "altered_arguments",
    1,
  ],
  [
    "only the first of two calls to one tool is run",
    new Run()
      .step([RULES, TASK], calls(searchCall("a", "Bohinj"), searchCall("b", "Bled")), TOOLS)
      .tool("search", { place: "Bohinj" }, "Two huts.")
      .step([RULES, TASK, calls(searchCall("a", "Bohinj")), result("a", "Two huts.")], HISTORY[1], TOOLS),
    "call_dropped",
    1,
  ],
  [
    "the tools are left out after the first call",
    new Run()
      .step([RULES, TASK], calls(searchCall("a", "Bohinj")), TOOLS)
      .step(
        [RULES, TASK, calls(searchCall("a", "Bohinj")), result("a", "Two huts.")],
        assistant('<tool_call>{"name":"search","arguments":{}}</tool_call>'),
      ),
    "call_as_text",
    1,
  ],
  [
    "each request is one message behind",
    new Run().step([RULES], HISTORY[1]).step([RULES, ...HISTORY.slice(0, 2)], HISTORY[3]),
    "message_not_sent",
    1,
  ],
  [
    "results are stored under a call id that repeats",
    new Run()
      .step([TASK, calls(searchCall("0", "Bohinj")), result("0", prose("huts"))], calls(searchCall("0", "Bled")))
      .step(
        [
          TASK,
          calls(searchCall("0", "Bohinj")),
          result("0", prose("lake")),
          calls(searchCall("0", "Bled")),
          result("0", prose("lake")),
        ],
        HISTORY[1],
      ),
    "swapped",
    1,
  ],
  ["a reply is only thinking in tags", new Run().step([TASK], assistant("<think>A walk.</think>\n")), "empty_reply", 0],
  [
    "a server's parser swallows a call",
    new Run().step([TASK], assistant(""), {
      finish: "tool_calls",
      usage: { prompt_tokens: 40, completion_tokens: 64 },
    }),
    "empty_reply",
    0,
  ],
  [
    "an MCP result in Python's spelling loses its data",
    new Run()
      .step([TASK], calls(searchCall("a", "Bohinj")))
      .tool(
        "search",
        { place: "Bohinj" },
        { content: [{ type: "text", text: "Found." }], structured_content: { huts: ["Komna", "Vogar", "Uskovnica"] } },
      )
      .step([TASK, calls(searchCall("a", "Bohinj")), result("a", "Found.")], HISTORY[1]),
    "part_not_sent",
    1,
  ],
  [
    "a handoff passes on nothing at all",
    new Run()
      .step([RULES, TASK], calls(["h", "transfer_to_planner", {}]))
      .step([system("Draw up itineraries.")], assistant("How can I help?")),
    "lost_at_handoff",
    1,
  ],
  [
    "a passage in Chinese never arrives",
    retrieving("retrieve", CHINESE_QUESTION, [CHINESE_PASSAGE]).step([RULES, CHINESE_QUESTION], assistant("不知道。")),
    "retrieval_not_sent",
    0,
  ],
])("%s", async (_name, run, cause, step) => {
  expect(await alarmsIn(run)).toContainEqual(expect.objectContaining({ cause, step_index: step }));
});

/** A chat in which `before` and `after` make further calls around each turn. */
function chatWith({ before = () => {}, after = () => {} }) {
  const run = new Run();
  for (const [turn, [question, answer]] of TURNS.entries()) {
    const history = [...HISTORY.slice(0, 2 * turn), question];
    before(run, history, turn);
    run.step([RULES, ...history], answer);
    after(run, [question, answer]);
  }
  return run;
}

function groupChat() {
  const run = new Run();
  const said = [];
  for (const [turn, name] of ["planner", "coder", "critic", "planner", "coder"].entries()) {
    const history = said.map((each) => (each.name === name ? assistant(each.text) : user(each.text)));
    run.step(
      [system(`You are the ${name}. You work in a team of helpful assistants.`), TASK, ...history],
      assistant(prose(turn)),
    );
    said.push({ name, text: prose(turn) });
  }
  return run;
}

/** Two items for one prompt. The first takes a second call, after the program has answered `attempt` with `feedback`. */
const twoItems = (attempt, feedback) =>
  new Run()
    .step([RULES, TASK], attempt)
    .step([RULES, TASK, attempt, feedback], assistant(prose("done")))
    .step([RULES, TURNS[1][0]], TURNS[1][1]);

const transcript = HISTORY.map(({ role, content }) => `${role}: ${content}`).join("\n");

test.each(
  Object.entries({
    "an edit of the first message": shopChat().step(
      [RULES, user(TASK.content.replace("640", "800"))],
      assistant("Gladly."),
    ),
    "a voice agent that is interrupted": storing(firstWords, { prompt: system("You are a shop's voice assistant.") }),
    "an answer that is marked as interrupted": storing((text) => `${firstWords(text)}... [interrupted]`),
    "citations that are not stored": new Run()
      .step([RULES, TASK], assistant(HISTORY[1].content.replace(",", " [1],")))
      .step([RULES, ...HISTORY.slice(0, 3)], HISTORY[3]),
    "a call that rewrites each question": chatWith({
      before: (run, history, turn) =>
        run.step([system("Restate the last question alone."), ...history], assistant(prose(turn))),
    }),
    "a guard that is shown each exchange": chatWith({
      after: (run, exchange) => run.step(exchange, assistant("safe"), OTHER_MODEL),
    }),
    "a call for follow-up questions": shopChat().step(
      [...HISTORY, user("Suggest three follow-up questions.")],
      assistant("[]"),
    ),
    "a title for a chat with no prompt": shopChat({ send: (messages) => messages.slice(1) }).step(
      [user(`Name this:\n${transcript}`)],
      assistant("Walking"),
    ),
    "a turn of the program's own that moves along": shopChat({
      send: (messages) =>
        messages.toSpliced(-1, 0, user(prose("files")), assistant("I will propose changes to these files only.")),
    }),
    "a prefilled start, stored with its reply": new Run()
      .step([TASK, assistant("{")], assistant('"start": "the southern shore"}'))
      .step([TASK, assistant('{"start": "the southern shore"}'), HISTORY[2], assistant("{")], assistant("}")),
    "a label before each of several parts": new Run().step(
      [TASK, ...["a", "b"].flatMap((seed) => [user("For context:"), user(prose(seed))])],
      HISTORY[1],
    ),
    "an answer that recounts its call": new Run()
      .step([TASK], calls(searchCall("a", "Bohinj")), TOOLS)
      .step(
        [TASK, calls(searchCall("a", "Bohinj")), result("a", "Two huts.")],
        assistant('I ran:\nsearch(place="Bohinj")\nIt found two huts on the shore.'),
        TOOLS,
      ),
    "a group chat of agents with like prompts": groupChat(),
    "a new item after a validator's complaint": twoItems(
      assistant('{"nights": "two and a half"}'),
      user("Invalid: not a number."),
    ),
    "a new task after commands in text": twoItems(assistant("```sh\nls itineraries/\n```"), user("Observation: none")),
    "a new task that quotes the last one's result": new Run()
      .step([RULES, TASK], calls(searchCall("a", "Bohinj")))
      .step([RULES, TASK, calls(searchCall("a", "Bohinj")), result("a", "Two huts.")], assistant(prose("plan")))
      .step([RULES, user(`Check the spelling:\n${prose("plan")}`)], assistant("It is right.")),
    "a question for which nothing is retrieved": shopChat({
      send: (messages, turn) =>
        messages.with(0, system(RULES.content + (turn === 2 ? "" : `\n\n${prose(turn, 2000)}`))),
    }),
    "a router between the retrieval and the answer": retrieving("retrieve", TASK, [prose("huts")])
      .step([system("Name the intent."), TASK], assistant("travel"))
      .step([system(`Answer from this:\n${prose("huts")}`), TASK], HISTORY[1]),
    "a title after the retrieval and the answer": retrieving("retrieve", TASK, [prose("huts")])
      .step([system(`Answer from this:\n${prose("huts")}`), TASK], HISTORY[1])
      .step([system("Name the topic."), TASK], assistant("travel")),
    "scrolling, with the new page after each result": repeating((id, turn) => [
      result(id, "Scrolled."),
      user(prose(turn, 400)),
    ]),
  }),
)("%s raises no alarm", async (_name, run) => {
  expect(withoutCacheBreaks(await alarmsIn(run))).toEqual([]);
});

test("prose from a tool that is no search, and a source that was passed over, are low", async () => {
  const moderated = retrieving("moderate", TASK, [prose("verdict")]).step([RULES, TASK], HISTORY[1]);
  const chosen = retrieving("retrieve", TASK, [prose("weak")])
    .tool("web_search", { query: TASK.content }, prose("strong"))
    .step([system(prose("strong")), TASK], HISTORY[1]);
  for (const run of [moderated, chosen]) {
    expect(await alarmsIn(run)).toMatchObject([{ cause: "retrieval_not_sent", severity: "low" }]);
  }
});

test("one exchange that the chat goes on without is no finding, and is listed as unchecked", async () => {
  const analysis = await analyse(
    shopChat({ turns: 4, send: (messages, turn) => (turn < 3 ? messages : messages.toSpliced(5, 2)) }).batch,
  );
  expect(analysis.alarms).toEqual([]);
  expect(coverageOf(analysis)).toMatchObject([{ reason: "left_behind", steps: [2] }]);
  expect(caveatOf(coverageOf(analysis))).toMatch(/left out/);
});

test("a summary that keeps the first task and not the one in hand quotes what went", async () => {
  const request = user("Now compare winter sleeping bags from Rab and Marmot by weight, filling and warranty.");
  const messages = [RULES, ...HISTORY.slice(0, 2), request];
  const summarised = (summary) =>
    shopChat({ turns: 1 })
      .step(messages, calls(searchCall("a", "bags")))
      .step([system("Condense this."), user(messages.map(({ content }) => content).join("\n"))], assistant(summary))
      .step([RULES, user(summary)], assistant("Where were we?"));
  expect(await alarmsIn(summarised(TASK.content.toUpperCase()))).toMatchObject([
    { cause: "compacted", severity: "low", evidence: { before: request.content } },
  ]);
  expect(await alarmsIn(summarised(`${TASK.content} ${request.content}`.toUpperCase()))).toMatchObject([
    { detail: expect.stringContaining("The task is still there") },
  ]);
});

test.each([
  [400, "Conversation roles must alternate user/assistant", [TASK, user("Hello?")], "messages[1].content"],
  [
    500,
    "Jinja Exception: System message must be at the beginning.",
    [RULES, TASK, system("Hurry.")],
    "messages[2].content",
  ],
  [
    400,
    "Unexpected role 'user' after role 'tool'",
    [TASK, calls(searchCall("a", "Bled")), result("a", "None."), user("Hello?")],
    "messages[3].content",
  ],
])("a chat template's refusal with status %i is explained: %s", async (status, message, messages, path) => {
  const refused = (words) => new Run().step(messages, undefined, { status, response: { error: { message: words } } });
  expect(await alarmsIn(refused(message))).toMatchObject([{ cause: "invalid_order", evidence: { path } }]);
  expect(await alarmsIn(refused("Bad request"))).toMatchObject([{ type: "model_error" }]);
});

test.each([
  ["low", [user("Continue where you stopped.")]],
  ["low", []],
  ["high", [HISTORY[2]]],
])("a reply that was cut is %s after %j", async (severity, next) => {
  const run = new Run().step([TASK], HISTORY[1], { finish: "length" }).step([TASK, HISTORY[1], ...next], HISTORY[3]);
  expect(await alarmsIn(run)).toMatchObject([{ cause: "output_limit", severity }]);
});
