import { describe, expect, test } from "vitest";
import { alarmsIn } from "../../support/analyse.ts";
import { assistant, prose, Run, system, user } from "../../support/chat.ts";
import { exchange, FORMATS, returned, toolRun } from "../../support/formats.ts";
import { loop } from "../../support/loop.ts";

const prompted = (text) => new Run().step([system(text), user("When does the boat leave?")], assistant("At nine."));
const asked = (text) => new Run().step([system("You help customers."), user(text)], assistant("Gladly."));
const searched = (output, record) => toolRun("search", { query: "boats" }, output, record);
const read = (path, output, record) => toolRun("read_file", { path }, output, record);
const ran = (output) => toolRun("bash", { command: "npm test" }, output);

const PNG = `iVBORw0KGgo${Buffer.from(prose("picture", 1500)).toString("base64")}`;
const CODE = 'if (route === "R1") {\n\treturn fare("adult");\n}\n'.repeat(8);
const THRICE = JSON.stringify(JSON.stringify({ result: JSON.stringify({ output: CODE }) }));
const escaped = (text) =>
  JSON.stringify({ text }).replaceAll(/[^ -~]/g, (each) => `\\u${each.charCodeAt(0).toString(16).padStart(4, "0")}`);
const JAPANESE = escaped("東京行きの船は毎朝九時に第二桟橋から出発します。");

describe.each(Object.entries(FORMATS))("in %s", (_name, format) => {
  test.each([
    [{ prompt: "You advise {{user_name}} on travel." }, 0, /template's variable/],
    [{ question: "Context:\n[object Promise]\n\nQuestion: Is it raining?" }, 0, /prints for an object/],
    [{ output: "[object Object]" }, 1, /prints for an object/],
    [{ output: THRICE }, 1, /several times/],
    [{ output: JAPANESE }, 1, /uXXXX/],
    [{ output: `{"data":"${PNG}"}` }, 1, /encoded text/],
    [{ output: "[image]" }, 1, /placeholder/],
    [{ output: '{"status":"success","statusCode":502,"data":{"detail":"upstream closed"}}' }, 1, /is a success/],
    [{ output: '{"ok":true,"data":{"success":false}}' }, 1, /is a success/],
    [{ output: '{"success":true,"result":"Error: connection refused"}' }, 1, /is a success/],
    [
      { tool: { description: "Gives the weather in the given city.", parameters: { type: "object" } } },
      0,
      /no parameters/,
    ],
  ])("fault %# is found once, at its step", async (fault, step_index, detail) => {
    expect(await alarmsIn(exchange(format, fault))).toMatchObject([
      { type: "malformed_content", step_index, count: 1, detail: expect.stringMatching(detail) },
    ]);
  });

  test("the same exchange without a fault raises nothing", async () => {
    expect(await alarmsIn(exchange(format))).toEqual([]);
  });
});

test.each([
  ["[object Object]", prompted("You help customers. Their orders: [object Object],[object Object]")],
  ["undefined", prompted("You help customers. You are speaking with undefined.")],
  ["undefined", prompted("You help customers.\nPlan: undefined\nBe brief.")],
  ["undefined", prompted("undefinedYou help customers.")],
  ["None", prompted("You help customers. The customer's name is None.")],
  ["Invalid Date", prompted("Today is Invalid Date. You help customers.")],
  ["<coroutine", prompted("You help customers.\nNotes: <coroutine object load_notes at 0x7f3a2c1d9e40>")],
  ["%!s(MISSING)", prompted("You help the customers of %!s(MISSING) with their trips.")],
  ["<no value>", prompted("You help the customers of <no value> with their trips.")],
  ["{{.Company}}", prompted("You help the customers of {{.Company}}.")],
  ["${user.name}", prompted("You help ${user.name} with trips.")],
  ["%(shop)s", prompted("You help the customers of %(shop)s.")],
  ["{context}", asked("Answer from these passages.\n\nPassages: {context}\n\nWhen does the boat leave?")],
  ["\\n", prompted(String.raw`You help.\n\nRules:\n- Be brief.\n- Be kind.\n- Be right.\n- Be quick.`)],
  ["undefined", searched("undefined")],
  ["<shop.Order", searched("[<shop.Order object at 0x7f3a2c1d9e40>, <shop.Order object at 0x7f3a2c1d9e80>]")],
  ["0xc000", searched("[0xc000123450 0xc000123480]")],
  ["System.", searched("System.Collections.Generic.List`1[Shop.Order]")],
  ['"error":{}', searched('{"error":{}}')],
  ["[object Object]", read("a.txt", "[object Object]")],
  ["137,80", searched(`{"type":"Buffer","data":[137,80,78,71${",13".repeat(500)}]}`)],
  ["iVBOR", read("logo.png", PNG)],
  ["omitted", asked("What is wrong with this part?\n[Image omitted: not supported by this model]")],
])("%s is found, and quoted only in the evidence (%#)", async (quoted, run) => {
  const alarms = await alarmsIn(run);
  expect(alarms).toMatchObject([{ type: "malformed_content", evidence: { after: expect.stringContaining(quoted) } }]);
  expect(alarms[0].detail).not.toMatch(/customers|boat/);
});

test.each([
  ["a bug report", asked("The basket page shows this:\n\n[object Object]\n\nCan you look?")],
  ["a question about it", asked("What is [object Object]?")],
  ["a bug report that a tool fetched", searched("Title: Basket shows [object Object]\nActual: [object Object]")],
  ["a prompt that forbids it", prompted('Never send "undefined" or `[object Object]` to a customer.')],
  ["ordinary English", prompted("Division by zero is undefined. Allergies: None\nCoupon: null\nNone of it is secret.")],
  ["source code", read("a.js", 'if (String(x) === "[object Object]") {\n  name: undefined\n}')],
  ["what a command printed", ran("<Order object at 0x7f3a2c1d9e40>")],
  ["an expression with no value", toolRun("evaluate", { expression: "window.x" }, "undefined")],
  ["a tool that returns None", searched("None")],
  ["a template file", read("mail.hbs", "Dear {{name}},\nContext: {{context}}")],
  ["a prompt that explains a syntax", prompted("Our mails have placeholders such as {{first_name}} and {{date}}.")],
  ["a prompt that asks for merge fields", prompted("You draft mails. Start each with Dear {{first_name}}.")],
  ["an output format", prompted("Answer in this format:\nQuestion: {question}\nAnswer: {answer}")],
  ["routes and shell variables", prompted("The API has GET /users/{user_id}. Files are under ${HOME} or ${USER}.")],
  ["a pasted template", asked("Make this friendlier: Dear {{first_name}}, your bill is due.")],
  ["JSON with code in it", searched(JSON.stringify({ code: CODE }))],
  ["a fixture that is itself escaped", read("fixture.json", THRICE, returned(THRICE))],
  ["Python source with escapes", read("ja.py", `"""Names."""\nNAMES = ${JAPANESE}`)],
  ["documentation of a type", prompted("The hook takes one argument, context {RetryContext}, which has the state.")],
  ["a locale file", read("ja.json", JAPANESE)],
  ["a few accents", searched(escaped(`${prose("menu", 600)} café, crème brûlée`))],
  [
    "a page with an inline picture",
    toolRun("fetch", { url: "https://example.com" }, `<img src="data:image/png;base64,${PNG}">`),
  ],
  ["a long token", searched(Buffer.from(prose("token", 1500)).toString("base64"))],
  ["Markdown pictures", searched("![image](https://example.com/a.png)\n[Image: a red ferry at its pier]")],
  [
    "a picture with its label",
    asked([
      { type: "text", text: "[Image #1]" },
      { type: "image_url", image_url: { url: "https://example.com/a.png" } },
    ]),
  ],
  ["an error that says so", searched("Error: no such route")],
  ["a command that printed an error", ran('{"status":"ok","output":"Error: 2 tests failed"}')],
  [
    "a tool that needs no arguments",
    exchange(FORMATS.gemini, { tool: { parameters: { type: "object", properties: {} } } }),
  ],
])("%s is healthy", async (_name, run) => {
  expect(await alarmsIn(run)).toEqual([]);
});

test("debris is the cause of the mismatch with the tool's record", async () => {
  expect(await alarmsIn(searched("[object Object]", returned({ boat: "Skua", leaves: "09:00" })))).toMatchObject([
    { type: "malformed_content", severity: "high", consequences: [{ type: "tool_result_mismatch" }] },
  ]);
});

test("a block is judged when it enters, and not again", async () => {
  const run = loop({ insert: (text, turn) => (turn === 1 ? `${text} ${PNG}` : text) });
  expect(await alarmsIn(run)).toMatchObject([{ type: "malformed_content", step_index: 2, last_step: 2, count: 1 }]);
});

test("a failure that reaches the model as a success is found", async () => {
  const debris = async (run) => (await alarmsIn(run)).filter(({ type }) => type === "malformed_content");
  const threw = { error: "The disk is full." };
  const flagged = returned({ isError: true, content: [{ type: "text", text: "Seat 4A is taken." }] });
  expect(await debris(searched('{"status":"ok"}', threw))).toMatchObject([{ severity: "high" }]);
  expect(await debris(searched("Seat 4A is taken.", flagged))).toMatchObject([{ severity: "medium" }]);
  expect(await debris(searched("The disk is full.", threw))).toEqual([]);
  expect(await debris(searched('{"status":"ok","status_code":404,"url":"/old-page"}'))).toEqual([]);
  expect(await debris(searched("Error: Seat 4A is taken.", flagged))).toEqual([]);
});

test("a tool with no parameters that refuses a call for lack of them has lost its schema", async () => {
  const book = { type: "function", function: { name: "book", description: "Books.", parameters: { type: "object" } } };
  const run = toolRun("book", {}, "TypeError: book() missing 1 required positional argument: 'trip'");
  for (const step of run.steps) step.request = { ...JSON.parse(step.request), tools: [book] };
  expect(await alarmsIn(run)).toMatchObject([{ step_index: 1, evidence: { path: "tools[0]", tool: "book" } }]);
});
