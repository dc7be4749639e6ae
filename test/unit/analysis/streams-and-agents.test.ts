// Faults in how streams are stored, in work that passes between agents, and in prompts, each beside its healthy twin.
import { expect, test } from "vitest";
import { alarmsIn } from "../../support/analyse.ts";
import { assistant, calls, prose, result, Run, schema, system, user } from "../../support/chat.ts";

const RULES = system("You are the support assistant of a garden shop.");
const TASK = user("Where is my order 7731 with the cedar planter?");
const TEXT = "Order 7731 left our Leeds depot on Tuesday and is with the courier now.";
const ANSWER = assistant(TEXT);
const NEXT = user("Can I still change the address to 14 Mill Lane?");
const YES = assistant("Yes, the courier accepts changes until noon.");
const CALL = calls(["c1", "get_order", { id: "7731" }]);
const SHIPPED = result("c1", "Shipped from Leeds on Tuesday.");
const TOOLS = { params: { tools: [schema("get_order")] } };
const PASSAGE = "A planter may be returned within 30 days if it is unused, and the refund takes five days.";

const causesIn = async (run) => (await alarmsIn(run)).map(({ cause, step_index }) => `${cause}@${step_index}`);
const chat = (...stored) => new Run().step([RULES, TASK], ANSWER).step([RULES, TASK, ...stored, NEXT], YES);
const loop = (given, stored, output = SHIPPED, answer = ANSWER) =>
  new Run().step([RULES, TASK], given, TOOLS).step([RULES, TASK, stored, output], answer, TOOLS);
const asking = (text, answer = ANSWER) => new Run().step([RULES, user(text)], answer);
const withArguments = (text) => ({
  ...CALL,
  tool_calls: [{ id: "c1", type: "function", function: { name: "get_order", arguments: text } }],
});

function delegation(returned) {
  const brief = "Find the status of order 7731, and who carries it.";
  const call = calls(["d1", "task", { prompt: brief }]);
  return new Run()
    .step([RULES, TASK], call)
    .step([system("You look things up."), user(brief)], ANSWER)
    .step([RULES, TASK, call, result("d1", returned)], YES);
}

function handoff(prompt) {
  const call = calls(["h1", "transfer_to_billing", {}]);
  return new Run()
    .step([RULES, TASK], call, { agent_name: "Triage" })
    .step([prompt, TASK, call, result("h1", "Transferred.")], ANSWER, { agent_name: "Billing" });
}

function recordedTwice(lasting) {
  const run = new Run().step([RULES, TASK], CALL);
  const record = { tool_call_id: "c1", ended_at: Date.parse(run.steps[0].started_at) + 1000 + lasting };
  run.tool("get_order", { id: "7731" }, SHIPPED.content, record);
  run.tool("get_order", { id: "7731" }, SHIPPED.content, { tool_call_id: "c1" });
  return run.step([RULES, TASK, CALL, SHIPPED], ANSWER);
}

function returning(value, sent, lasting = 100) {
  const run = new Run().step([RULES, TASK], CALL);
  const ended_at = Date.parse(run.steps[0].started_at) + 1000 + lasting;
  run.tool("get_order", { id: "7731" }, value, { tool_call_id: "c1", ended_at });
  return run.step([RULES, TASK, CALL, result("c1", sent)], ANSWER);
}

function marking(placeOf) {
  const run = new Run();
  const history = [TASK];
  for (let round = 0; round < 4; round++) {
    const marked = (message) => ({
      ...message,
      content: [{ type: "text", text: message.content, cache_control: { type: "ephemeral" } }],
    });
    const messages = history.map((message, at) => (at === placeOf(history) ? marked(message) : message));
    const reply = assistant(`Here is part ${round} of the answer.`);
    const params = { model: "anthropic/claude-sonnet-4.5" };
    run.step([RULES, ...messages], reply, { params, url: "https://openrouter.ai/api/v1/chat/completions" });
    history.push(reply, user(prose(round, 6000)));
  }
  return run;
}

const WRAPPER = `Answer from this text.\n${PASSAGE}\n`;
const MEMORY = "<user_context>Prefers cedar to pine. Lives in Harrogate, with a small balcony.</user_context>\n";
const remembering = (kept) =>
  new Run()
    .step([RULES, user(MEMORY + TASK.content)], ANSWER)
    .step([RULES, user(kept + TASK.content), ANSWER, user(MEMORY + NEXT.content)], YES);
const ASIDE = { ...CALL, content: "Let me look that order up for you." };
const output = (text) => loop(CALL, CALL, result("c1", text));

const LONG = prose(1, 1200);
const asMcp = (structuredContent) => JSON.stringify({ content: [{ type: "text", text: LONG }], structuredContent });
const offering = (...names) =>
  new Run().step([RULES, TASK], ANSWER, { params: { tools: names.map((name) => schema(name)) } });
const thirdTurn = (second) =>
  chat(ANSWER).step([RULES, TASK, ANSWER, NEXT, second, user("And the price?")], assistant("48."));
const ORDER = JSON.stringify({ order: "7731", status: "shipped", depot: "Leeds" });
const reloading = (stored) => output(ORDER).step([RULES, TASK, CALL, result("c1", stored), ANSWER, NEXT], YES, TOOLS);

test.each([
  ["a finished tool is said to run", "altered@1", returning(TEXT, "IN_PROGRESS"), returning(TEXT, "IN_PROGRESS", 9000)],
  [
    "stderr is left out",
    "cut_on_entry@1",
    returning({ output: TEXT, stderr: "fatal: no such depot" }, TEXT),
    returning({ output: TEXT, title: PASSAGE, metadata: { preview: TEXT } }, TEXT),
  ],
  [
    "a document is left out",
    "cut_on_entry@1",
    returning(
      [TEXT, LONG].map((pageContent) => ({ pageContent, metadata: { source: "a.md" } })),
      LONG,
    ),
    returning(
      [TEXT, LONG].map((pageContent) => ({ pageContent, metadata: { source: "a.md" } })),
      `${TEXT}\n${LONG}`,
    ),
  ],
  ["an older reply is stored for the last", "altered_reply@2", thirdTurn(ANSWER), thirdTurn(YES)],
  [
    "a stored result gains escapes",
    "over_escaped@2",
    reloading(JSON.stringify(JSON.stringify(ORDER))),
    reloading(ORDER),
  ],
  ["a result is sent in both forms", "doubled_result@1", output(asMcp({ result: LONG })), output(asMcp({ count: 1 }))],
  [
    "a result is also a message",
    "doubled_result@0",
    new Run().step([RULES, TASK, CALL, result("c1", TEXT), user(TEXT)], YES),
    new Run().step([RULES, TASK, CALL, result("c1", TEXT), NEXT], YES),
  ],
  ["a tool is listed twice", "doubled_tool@0", offering("find", "find"), offering("find", "book")],
  ["a result is a stand-in", "placeholder_result@1", output("No result provided"), output("No results found.")],
  [
    "the second message is blank",
    "message_not_sent@1",
    new Run().step([RULES, TASK], ANSWER).step([RULES, TASK, ANSWER, user(" ")], YES),
    chat(ANSWER),
  ],
  ["a stream's first piece is lost", "altered_reply@1", chat(assistant(TEXT.slice(6))), chat(ANSWER)],
  ["each piece is a message", "altered_reply@1", chat(...TEXT.match(/.{1,12}/g).map(assistant)), chat(ANSWER)],
  [
    "arguments that were streamed cumulatively are emptied",
    "altered_arguments@1",
    loop(withArguments('{"id":{"id":"7731"}'), withArguments("{}")),
    loop(withArguments('{"id":{"id":"7731"}'), CALL),
  ],
  [
    "the words beside a call are dropped, and written again",
    "reply_not_saved@1",
    loop(ASIDE, CALL, SHIPPED, assistant(`${ASIDE.content} ${TEXT}`)),
    loop(ASIDE, CALL),
  ],
  ["a sub-agent's answer is lost", "answer_not_returned@2", delegation("(no output)"), delegation(TEXT)],
  ["a handoff keeps the prompt", "stale_instructions@1", handoff(RULES), handoff(system("You explain invoices."))],
  ["one call runs twice", "run_twice@1", recordedTwice(200), recordedTwice(1500)],
  ["false is taken for no result", "altered@1", returning(false, "{}"), returning(false, "No such order.")],
  [
    "a cache marker stays behind",
    "history_unmarked@2",
    marking(({ length }) => Math.min(2, length - 1)),
    marking(({ length }) => length - 1),
  ],
  ["a template is applied twice", "doubled_turn@0", asking(`${WRAPPER}${WRAPPER}Why?`), asking(`${WRAPPER}Why?`)],
  ["a short memory piles up", "accumulated_block@1", remembering(MEMORY), remembering("")],
  [
    "the context is empty",
    "empty_context@0",
    asking("Context:\n\nQuestion: Can I return it?"),
    asking(`Use the <context></context> tags.\n<context>\n${PASSAGE}\n</context>`),
  ],
  [
    "an error is stored as a reply",
    "error_as_reply@0",
    new Run().step([RULES, TASK, assistant("Error: 429 Too Many Requests"), NEXT], YES),
    new Run().step([RULES, TASK, assistant("Error 429 means that you ask too often."), NEXT], YES),
  ],
  [
    "a template's token leaks",
    "leaked_tokens@0",
    asking(TASK.content, assistant(`${TEXT}<|im_end|>`)),
    asking("How does ChatML end a turn?", assistant("With <|im_end|>.")),
  ],
  [
    "output is full of colour codes",
    "terminal_codes@1",
    output("\u001b[32mok\u001b[39m test\n".repeat(9)),
    output(`\u001b[32mok\u001b[39m ${TEXT}\n`.repeat(9)),
  ],
  [
    "an MCP result is printed",
    "stringified_value@1",
    output("[TextContent(type='text', text='Shipped', annotations=None)]"),
    output("return [TextContent(type='text', text=status)]"),
  ],
])("%s", async (_name, expected, faulty, healthy) => {
  expect(await causesIn(faulty)).toEqual([expected]);
  expect(await causesIn(healthy)).toEqual([]);
});

test("a call that is written inside the reasoning explains the empty reply", async () => {
  const reasoning_content = '<tool_call>{"name":"get_order","arguments":{"id":"7731"}}</tool_call>';
  const run = new Run().step([RULES, TASK], { ...assistant(""), reasoning_content }, TOOLS);
  expect(await causesIn(run)).toContain("call_as_text@0");
});

test("a result that is kept as the assistant's answer has reached the model", async () => {
  const run = new Run()
    .step([RULES, TASK], CALL, TOOLS)
    .tool("get_order", { id: "7731" }, TEXT, { tool_call_id: "c1" })
    .step([RULES, TASK, ANSWER, NEXT], YES, TOOLS);
  expect(await causesIn(run)).toEqual([]);
});

test("a reply that is joined from two calls does not reset the history", async () => {
  const start = assistant(TEXT.slice(0, 40));
  const run = new Run()
    .step([RULES, TASK], start, { finish: "length" })
    .step([RULES, TASK, start, user("Continue")], assistant(TEXT.slice(40)))
    .step([RULES, TASK, ANSWER, NEXT], YES);
  expect(await causesIn(run)).toEqual(["output_limit@0"]);
});

test("a question that another call reworded is not missed when the user's own words are kept", async () => {
  const reworded = "Is a new delivery place possible for order 7731?";
  const run = new Run()
    .step([RULES, TASK], ANSWER)
    .step([user(`Make this question stand alone: ${NEXT.content}`)], assistant(reworded))
    .step([RULES, TASK, ANSWER, user(reworded)], YES)
    .step([RULES, TASK, ANSWER, NEXT, YES, user("What does a second planter cost?")], assistant("48 pounds."));
  expect(await causesIn(run)).toEqual([]);
});

test("a supervisor's choice of a worker is no reply that it should keep", async () => {
  const supervisor = system("Choose the next worker, or FINISH.");
  const run = new Run()
    .step([supervisor, TASK], assistant('{"next":"researcher"}'))
    .step([RULES, TASK], ANSWER)
    .step([supervisor, TASK, user(TEXT)], assistant('{"next":"FINISH"}'));
  expect(await causesIn(run)).toEqual([]);
});
