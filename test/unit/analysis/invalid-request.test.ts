// The providers' rules, and the cause that is named for a refused request.
import { describe, expect, test } from "vitest";
import { parseRequest } from "../../../worker/formats/parse.ts";
import { formatOf } from "../../../worker/formats/registry.ts";
import { RULES } from "../../../worker/formats/rules/catalogue.ts";
import { analyse } from "../../support/analyse.ts";
import { assistant, calls, completion, result, schema, user } from "../../support/chat.ts";
import { claude, gpt, runOf, text, URLS } from "../../support/native-runs.ts";

function brokenRules(format, body) {
  const request = parseRequest(Buffer.from(JSON.stringify(body)), URLS[format]);
  return formatOf(request)
    .checkRequest(request)
    .map(({ rule, path }) => `${rule} ${path}`);
}

const parameters = () => ({ type: "object", properties: { page: { type: "string" } }, required: ["page"] });
const part = (role, ...parts) => ({ role, parts });

/** A valid request of each format, in the middle of a tool loop. */
const VALID = {
  anthropic: () =>
    claude.request(
      [
        user([text("Read.")]),
        assistant([{ type: "thinking", thinking: "Hm.", signature: "s" }, claude.call("a")]),
        claude.result("a"),
      ],
      { tools: [claude.tool("read")], thinking: { type: "enabled", budget_tokens: 1024 } },
    ),
  chat: () => ({
    messages: [user("Read."), calls(["a", "read", {}]), result("a", "Text.")],
    tools: [{ type: "function", function: { name: "read", parameters: parameters() } }],
  }),
  responses: () =>
    gpt.request([user("Read."), { type: "reasoning", id: "rs" }, gpt.call("a"), gpt.result("a")], {
      tools: [gpt.tool("read")],
    }),
  gemini: () => ({
    contents: [
      part("user", { text: "Read." }),
      part("model", { functionCall: { name: "read", args: {} }, thoughtSignature: "s" }),
      part("user", { functionResponse: { name: "read", response: {} } }),
    ],
    tools: [{ function_declarations: [{ name: "read", parameters: parameters() }] }],
  }),
  converse: () => ({
    messages: [
      user([{ text: "Read." }]),
      assistant([{ toolUse: { toolUseId: "a", name: "read", input: {} } }]),
      user([{ toolResult: { toolUseId: "a", content: [{ text: "Text." }] } }]),
    ],
    toolConfig: { tools: [{ toolSpec: { name: "read", inputSchema: { json: parameters() } } }] },
  }),
  aiSdk: () => ({ prompt: [user([text("Read.")])], tools: [gpt.tool("read")] }),
};

/** The valid request with `value` at a dotted path. */
function changed(format, path, value) {
  const body = VALID[format]();
  const keys = path.split(".");
  const last = keys.pop();
  keys.reduce((owner, key) => owner[key], body)[last] = value;
  return body;
}

const marked = { ...text("x"), cache_control: { type: "ephemeral" } };
const declared = "tools.0.function_declarations.0";
const BREAKS = [
  ["anthropic", "messages.0.role", "human", "unknown_role messages[0].role"],
  ["anthropic", "messages.0.content.0.text", " ", "blank_text messages[0].content[0]"],
  ["anthropic", "messages.0.content", [], "empty_message messages[0].content"],
  ["anthropic", "messages.1.content.0.signature", "", "unsigned_reasoning messages[1].content[0]"],
  ["anthropic", "messages.1.content.0", text("Hm."), "reasoning_not_first messages[1].content[0]"],
  ["anthropic", "messages.1.content.1.input", "{}", "not_object messages[1].content[1].input"],
  ["anthropic", "messages.1.content.1.id", "functions.read:0", "call_id messages[1].content[1]"],
  ["anthropic", "messages.1.content.2", claude.call("a"), "repeated_call_id messages[1].content[2]"],
  ["anthropic", "messages.2.role", "assistant", "wrong_speaker messages[2].content[0]"],
  [
    "anthropic",
    "messages.2.content",
    [text("Also."), ...claude.result("a").content],
    "result_not_after_call messages[1].content[1]",
  ],
  ["anthropic", "messages.2.content.0", { type: "tool_result", is_error: true }, "empty_error messages[2].content[0]"],
  ["anthropic", "messages.3", assistant("It says "), "trailing_space messages[3].content"],
  ["anthropic", "tools.1", claude.tool("read"), "repeated_tool_name tools[1]"],
  ["anthropic", "tools.0.input_schema.anyOf", [], "schema_not_object tools[0].input_schema"],
  ["anthropic", "tool_choice", { type: "tool", name: "write" }, "chosen_tool_missing tool_choice"],
  ["anthropic", "thinking.budget_tokens", 100, "thinking_budget thinking.budget_tokens"],
  ["anthropic", "system", Array(5).fill(marked), "too_many_markers system[4]"],
  ["anthropic", "thread", { previous_message_id: "msg_1" }, "setup_in_thread tools"],
  ["anthropic", "diagnostics", { previous_message_id: "7c1e" }, "not_a_response_id diagnostics.previous_message_id"],
  ["chat", "messages", [], "no_messages messages"],
  ["chat", "messages.1", user("More."), "call_not_before_result messages[2].content"],
  ["chat", "messages.2.content", { rows: 1 }, "not_text messages[2].content"],
  ["chat", "tools.0.function.name", "files.read", "tool_name tools[0].function.name"],
  ["chat", "tools.0.function.strict", true, "schema_not_strict tools[0].function.parameters"],
  [
    "chat",
    "tools.0.function.parameters.properties.page.type",
    "array",
    "array_without_items tools[0].function.parameters",
  ],
  ["responses", "store", false, "item_not_stored input[1]"],
  ["responses", "input.2", user("More."), "reasoning_alone input[1]"],
  ["responses", "input.0.role", "tool", "unknown_role input[0].role"],
  ["gemini", "contents.1.role", "assistant", "unknown_role contents[1].role"],
  ["gemini", "contents.0", part("model", { text: "Hello." }), "call_after_no_input contents[1].parts[0]"],
  ["gemini", "contents.1.parts.0.thoughtSignature", undefined, "unsigned_call contents[1].parts[0]"],
  [
    "gemini",
    `${declared}.parameters.required`,
    ["line"],
    "required_not_defined tools[0].function_declarations[0].parameters",
  ],
  ["gemini", `${declared}.parameters.$schema`, "x", "schema_keyword tools[0].function_declarations[0].parameters"],
  ["converse", "messages.0.role", "assistant", "opens_without_user messages[0]"],
  ["converse", "messages.3", user([{ text: "More." }]), "same_role_twice messages[3]"],
  ["converse", "toolConfig", undefined, "tools_not_declared messages[1].content[0]"],
  ["aiSdk", "tools.0.name", "read file", "tool_name tools[0].name"],
];

describe("a format's rules", () => {
  test.each(Object.keys(VALID))("pass a valid request in %s", (format) => {
    expect(brokenRules(format, VALID[format]())).toEqual([]);
  });

  test.each(BREAKS)("in %s, find a bad %s", (format, path, value, expected) => {
    expect(brokenRules(format, changed(format, path, value))).toContain(expected);
  });

  test("can depend on the model", () => {
    const prefilled = (model) => brokenRules("anthropic", claude.request([user("Go."), assistant("{")], { model }));
    expect(prefilled("claude-opus-4-6")).toEqual(["ends_without_input messages[1].content"]);
    expect(prefilled("claude-sonnet-4-20250514")).toEqual([]);
  });

  test("do not throw, whatever stands in any field", () => {
    const pathsIn = (value) =>
      typeof value === "object" && value !== null
        ? Object.entries(value).flatMap(([key, child]) => [key, ...pathsIn(child).map((path) => `${key}.${path}`)])
        : [];
    for (const format of Object.keys(VALID)) {
      for (const path of pathsIn(VALID[format]())) {
        for (const value of [null, 7, "x", [], [null], [{ toString: 1 }], {}]) {
          for (const broken of brokenRules(format, changed(format, path, value)))
            expect(RULES).toHaveProperty(broken.split(" ")[0]);
        }
      }
    }
  });
});

describe("a refused request", () => {
  const refusal = (request, message, more) => [request, { error: { message, ...more } }, { status: 400 }];
  const alarmsOf = async (format, ...exchanges) => (await analyse(runOf(URLS[format], ...exchanges).batch)).alarms;
  const blank = () => changed("anthropic", "messages.0.content.0.text", " ");

  test("has its broken rule as the cause, and the error as the consequence", async () => {
    const alarms = await alarmsOf(
      "anthropic",
      refusal(blank(), "messages: text content blocks must contain non-whitespace text"),
    );
    expect(alarms).toMatchObject([
      {
        type: "invalid_request",
        severity: "high",
        evidence: { path: "messages[0].content[0]" },
        consequences: [{ type: "model_error" }],
      },
    ]);
  });

  test("is not blamed on a rule when the provider gives another reason", async () => {
    const alarms = await alarmsOf("anthropic", refusal(blank(), "Your credit balance is too low to access the API."));
    expect(alarms.map(({ type }) => type)).toEqual(["model_error"]);
  });

  test("has a likely cause when the provider gives no reason, unless it accepted the same before", async () => {
    const opaque = (request) => refusal(request, "Request contains an invalid argument.");
    expect(await alarmsOf("anthropic", opaque(blank()))).toMatchObject([{ detail: expect.stringContaining("likely") }]);

    const request = (messages) => ({ messages, tools: [schema("files.read")] });
    const answer = assistant("There are three files here.");
    const accepted = [request([user("Which files are there?")]), completion(answer)];
    const alarms = await alarmsOf(
      "chat",
      accepted,
      opaque(request([user("Which files are there?"), answer, user("Read one.")])),
    );
    expect(alarms.map(({ type }) => type)).toEqual(["model_error"]);
  });

  test("that is accepted by another host raises nothing", async () => {
    expect(await alarmsOf("anthropic", [blank(), claude.reply("m", [text("Done.")])])).toEqual([]);
  });

  test("is one finding where a call has no result", async () => {
    const request = changed("chat", "messages.2", user("Hello?"));
    const words = "An assistant message with 'tool_calls' must be followed by tool messages.";
    const alarms = await alarmsOf("chat", refusal(request, words, { param: "messages" }));
    expect(alarms).toMatchObject([{ type: "orphaned_tool_call", consequences: [{ type: "model_error" }] }]);
  });

  test("names the failed call whose id it goes on from", async () => {
    const alarms = await alarmsOf(
      "responses",
      [gpt.request("Hello."), gpt.reply("resp_0", [], { status: "failed", error: { message: "Overloaded." } })],
      refusal(
        gpt.request("Still there?", { previous_response_id: "resp_0" }),
        "Previous response with id 'resp_0' not found.",
      ),
    );
    expect(alarms.at(-1)).toMatchObject({
      type: "invalid_request",
      step_index: 1,
      evidence: { compared_with_step: 0 },
    });
  });

  test.each([
    ["anthropic", "messages.1.content.0: Invalid `signature` in `thinking` block", undefined, "messages[1].content[0]"],
    ["chat", "Unsupported.", "messages.[2].role", "messages[2].role"],
    ["chat", "Bad 'tools[0].function.parameters.properties.page'.", undefined, "tools[0].function.parameters"],
    [
      "gemini",
      "* GenerateContentRequest.contents[1].parts[0].function_call: bad",
      undefined,
      "contents[1].parts[0].functionCall",
    ],
    ["converse", "Value at 'toolConfig.tools.1.member.toolSpec' failed", undefined, "toolConfig.tools"],
    ["responses", "Your input was flagged.", undefined, undefined],
    ["responses", "The model does not exist.", "model", undefined],
  ])("in %s has the field that its error names: %s", async (format, message, param, path) => {
    const [first] = await alarmsOf(format, refusal(VALID[format](), message, { param }));
    expect([first.type, first.evidence.path]).toEqual(path ? ["invalid_request", path] : ["model_error", "response"]);
  });
});
