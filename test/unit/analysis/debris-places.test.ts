// Debris and written calls in the many places and spellings that programs give them, and text that only mentions them.
import { expect, test } from "vitest";
import { alarmsIn } from "../../support/analyse.ts";
import { assistant, prose, Run, schema, system, user } from "../../support/chat.ts";
import { toolRun } from "../../support/formats.ts";

const inPrompt = (text) => new Run().step([system(text), user("Where is my order?")], assistant("On its way."));
const inMessage = (text) => new Run().step([system("Be brief."), user(text)], assistant("I see."));
const inResult = (text, tool = "orders", record) => toolRun(tool, { customer: "Halvorsen" }, text, record);
const inReply = (text) =>
  new Run().step([user("Find my order.")], assistant(text), { params: { tools: [schema("orders")] } });

const ORDERS = JSON.stringify({ orders: Array.from({ length: 40 }, (_, id) => ({ id, note: prose(id, 30) })) });

test.each([
  ["stringified_value", inPrompt("Always return a short answer.\n\nProfile: [object Object]")],
  ["stringified_value", inPrompt("The tier is undefined and they live in undefined.")],
  ["stringified_value", inPrompt("当前用户：undefined，会员等级：undefined。")],
  ["stringified_value", inPrompt("Be concise.undefined")],
  ["stringified_value", inPrompt("async ({ name }) => `You help ${name}`")],
  [
    "stringified_value",
    inResult('{"id":7741,"lines":"[object Object],[object Object]","status":"paid","customer":"Halvorsen"}'),
  ],
  ["stringified_value", inResult("{\n  orders: [ [Object], [Object] ]\n}")],
  ["stringified_value", inResult("Order undefined: total $NaN")],
  ["stringified_value", inResult("&{7741 0xc0001a2000 paid}")],
  ["stringified_value", inResult(`[${Buffer.from('{"id":7741,"state":"paid"}').join(" ")}]`)],
  ["stringified_value", inResult("<PIL.Image.Image image mode=RGB size=64x64 at 0x7F3A2C1B9E40>")],
  ["stringified_value", inResult("<coroutine object read_file at 0x7f3a2c1b9e40>", "read_file")],
  ["unrendered_variable", inPrompt("Answer in JSON format.\n\nContext: {context}")],
  ["unrendered_variable", inPrompt("You are {agent_name}. Be polite.")],
  ["unrendered_variable", inPrompt("Use {{knowledge}} to answer.")],
  ["unrendered_variable", inPrompt("Translate the text into {{target_language}}.")],
  ["unrendered_variable", inPrompt("The customer says: {{ $('Webhook').item.json.text }}")],
  ["unrendered_variable", inPrompt("Sources:\n{% for doc in docs %}")],
  ["unrendered_variable", inPrompt('The user asked: "{{query}}". Answer it.')],
  ["unrendered_variable", inMessage("Research the latest work on {topic} in depth.")],
  ["wrong_encoding", inResult(Buffer.from("Заказ оплачен дважды в ноябре").toString("latin1"))],
  ["wrong_encoding", inResult(`%PDF-1.7\n${"x\uFFFD".repeat(200)}`, "read_file")],
  ["masked_error", inResult("No results found.", "orders", { error: "401 Unauthorized" })],
  ["masked_error", inResult('{"status":"success","data":{"error":{"code":403,"message":"Permission denied"}}}')],
  ["announced_cut", inResult(`${prose("long", 600)}\n[内容过长，已截断]`)],
  ["announced_cut", inResult(ORDERS.slice(0, 1000))],
  ["call_as_text", inReply('{"arguments": {"id": 1}, "name": "orders"}')],
  ["call_as_text", inReply("{'name': 'orders', 'arguments': {'id': 1}}")],
  ["call_as_text", inReply("tool_code\nprint(default_api.orders(id=1))")],
  ["call_as_text", inReply("Thought: I need it.\nAction: orders\nAction Input: 1")],
  ["call_as_text", inReply('I could not recall it. <function=orders>{"id":1}</function>')],
])("%s is found (%#)", async (cause, run) => {
  expect((await alarmsIn(run)).map((alarm) => alarm.cause)).toContain(cause);
});

test.each([
  inPrompt("Lass die Platzhalter {{vorname}} und {{firma}} stehen."),
  inPrompt("请保留模板变量 {{name}} 不要替换。"),
  inPrompt("Respond with exactly:\nLanguage: {language}"),
  inPrompt("Secrets are read as ${{ secrets.TOKEN }} in workflows."),
  inPrompt("Prefer null to undefined. A missing prop is undefined."),
  inMessage("[object Object] 是什么意思"),
  inMessage("Here's what I get:\n\nTotal: NaN\nName: undefined"),
  inMessage("Turn this into HTML:\n[image]\nOur story"),
  inResult("#12 Cart broken\n\nOn the page:\n\n[object Object]\n\nPlease help", "get_issue"),
  inResult(`${ORDERS}\nThat is all of them.`),
  inResult('{"success":true,"data":{"code":512,"name":"Saddle"}}'),
  inResult(ORDERS.slice(0, 1000), "bash"),
  inResult("mean: 4.2\nstd: NaN\nskew: NaN"),
  inMessage("Improve this prompt:\nAnswer {question} using {context}."),
  inReply('{"plan":[{"tool":"orders","args":{"id":1}}]}'),
  inReply('It is invoked with JSON:\n{"name": "orders", "arguments": {"id": 1}}'),
  inReply("Plan:\norders(id=1)\nShall I go ahead?"),
])("a mention raises no alarm (%#)", async (run) => {
  expect(await alarmsIn(run)).toEqual([]);
});
