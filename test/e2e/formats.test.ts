import { describe, expect, test } from "vitest";
import { prose, Run } from "../support/chat.ts";
import { newId, useService } from "../support/service.ts";

const service = useService();
const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const [RULES, TASK] = [prose("rules"), prose("task")];
const POINT = { cachePoint: { type: "default" } };
const MARKER = { anthropic: { cacheControl: { type: "ephemeral" } } };

const geminiForm = (spell) => ({
  url: (model) => `https://generativelanguage.googleapis.com/v1beta/models/${model}:generateContent`,
  request: (turns, tools) => ({
    tools: [{ [spell("functionDeclarations")]: tools }],
    [spell("systemInstruction")]: { parts: [{ text: RULES }] },
    contents: [
      { parts: [{ text: TASK }, { [spell("inlineData")]: { [spell("mimeType")]: "image/png", data: PNG } }] },
      ...turns,
    ],
  }),
  call: (n) => ({ role: "model", parts: [{ [spell("functionCall")]: { name: "find", args: { n } } }] }),
  result: (_n, output) => ({
    role: "user",
    parts: [{ [spell("functionResponse")]: { name: "find", response: { output } } }],
  }),
  reply: (content) => ({ candidates: [{ content, finishReason: "STOP" }] }),
});

/** Where the format has cache markers, one moves with the end of the conversation. */
const FORMS = {
  Gemini: geminiForm((name) => name),
  "Gemini in snake case": geminiForm((name) => name.replace(/[A-Z]/, (letter) => `_${letter.toLowerCase()}`)),
  Converse: {
    url: (model) => `https://bedrock-runtime.us-east-1.amazonaws.com/model/${model}/converse`,
    request: (turns, tools) => ({
      toolConfig: { tools: tools.map((toolSpec) => ({ toolSpec })) },
      system: [{ text: RULES }],
      messages: [
        { role: "user", content: [{ text: TASK }, { image: { format: "png", source: { bytes: PNG } } }] },
        ...turns,
      ].map((turn, at) => (at === turns.length ? { ...turn, content: [...turn.content, POINT] } : turn)),
    }),
    call: (n) => ({ role: "assistant", content: [{ toolUse: { toolUseId: `c${n}`, name: "find", input: { n } } }] }),
    result: (n, value) => ({
      role: "user",
      content: [
        {
          toolResult: { toolUseId: `c${n}`, content: [typeof value === "string" ? { text: value } : { json: value }] },
        },
      ],
    }),
    reply: (message) => ({ output: { message }, stopReason: "tool_use" }),
    hasMarkers: true,
  },
  "the Vercel gateway": {
    url: (model) => `https://ai-gateway.vercel.sh/v4/ai/language-model/${model}`,
    request: (turns, tools) => ({
      tools,
      prompt: [
        { role: "system", content: RULES },
        {
          role: "user",
          content: [
            { type: "text", text: TASK },
            { type: "file", mediaType: "image/png", data: { type: "data", data: PNG } },
          ],
        },
        ...turns,
      ].map((turn, at) => (at === turns.length + 1 ? { ...turn, providerOptions: MARKER } : turn)),
    }),
    call: (n) => ({
      role: "assistant",
      content: [{ type: "tool-call", toolCallId: `c${n}`, toolName: "find", input: { n } }],
    }),
    result: (n, value) => ({
      role: "tool",
      content: [{ type: "tool-result", toolCallId: `c${n}`, toolName: "find", output: { type: "json", value } }],
    }),
    reply: ({ content }) => ({ content, finishReason: { unified: "tool-calls" } }),
    hasMarkers: true,
  },
};

const TOOLS = [
  { name: "find", description: "Finds." },
  { name: "book", description: "Books." },
];
const RETURNED = [prose("page", 900), { city: "Oslo", rooms: [1, 2] }, 0, [], { result: "ok" }, { result: "" }, ""];

/** Step n holds the first n results. `change` gives other turns, tools, parameters or a model for a step. */
async function stored(form, change = () => ({})) {
  const run = new Run(newId());
  for (let step = 0; step <= RETURNED.length; step++) {
    const usual = RETURNED.slice(0, step).flatMap((value, n) => [form.call(n), form.result(n, value)]);
    const { turns = usual, tools = TOOLS, model = "one", params } = change(step, usual);
    if (step > 0) run.tool("find", { n: step - 1 }, RETURNED[step - 1]);
    const request = { ...form.request(turns, tools), ...params };
    run.step([], undefined, { url: form.url(model), request, response: form.reply(form.call(step)) });
  }
  await service.store(run.batch);
  return run.id;
}

const alarms = async (id) =>
  (await service.findings(id))
    .filter(({ severity }) => severity !== "info")
    .map((each) => [each.type, each.step_index]);
const diff = (trace_id, step_a, step_b) => service.call("diff_step_contexts", { trace_id, step_a, step_b });

describe.each(Object.keys(FORMS))("%s", (name) => {
  const form = FORMS[name];

  test("a healthy run raises no alarm, and each block can be read by its path", async () => {
    const step = { trace_id: await stored(form), step_index: 2 };
    expect(await alarms(step.trace_id)).toEqual([]);
    const { blocks } = await service.call("get_step_context", { ...step, view: "outline" });
    expect(blocks.map(({ role, kind, tool = "" }) => `${role} ${kind} ${tool}`.trim())).toEqual([
      "system tool_schema find",
      "system tool_schema book",
      "system text",
      "user text",
      "user media",
      "assistant tool_call find",
      "tool tool_result find",
      "assistant tool_call find",
      "tool tool_result find",
    ]);
    expect(blocks[4].preview).toContain("image/png, 1×1");
    expect(blocks.at(-1).cache_marker).toBe(form.hasMarkers);
    for (const { path, preview } of blocks) {
      expect((await service.call("read_block", { ...step, path })).text).toContain(preview.slice(0, 50));
      await service.call("read_block", { ...step, path, format: "json" });
    }
    expect((await service.call("read_block", { ...step, block_index: 6 })).text).toBe(RETURNED[0]);

    const native = await service.call("get_step_context", step);
    expect(JSON.stringify(native)).not.toContain(PNG);
    expect(native.model_call.model).toBe("one");
    expect((await service.call("get_step_context", { ...step, view: "raw" })).text).toContain(PNG);
  });

  test("a diff shows the new messages, one changed tool and the model, and no cache marker", async () => {
    const tools = TOOLS.with(1, { name: "book", description: "Books a room." });
    const result = await diff(await stored(form, (step) => (step > 1 ? { tools, model: "two" } : {})), 1, 2);
    expect(result).toMatchObject({
      changed_messages: [],
      removed_messages: [],
      changed_tools: [{ name: "book", change: "changed" }],
      changed_params: [{ name: "model", before: "one", after: "two" }],
    });
    expect(result.added_messages).toHaveLength(2);
  });

  test("a cut result and an unanswered call are found", async () => {
    const cut = form.result(0, RETURNED[0].slice(0, 200));
    expect(await alarms(await stored(form, (step, turns) => (step > 0 ? { turns: turns.with(1, cut) } : {})))).toEqual([
      ["truncation", 1],
    ]);
    const unanswered = await stored(form, (step, turns) =>
      step === RETURNED.length ? { turns: turns.slice(0, -1) } : {},
    );
    expect(await alarms(unanswered)).toEqual([["orphaned_tool_call", RETURNED.length]]);
  });
});

test("a diff shows a change to Converse's tool choice", async () => {
  const params = (step) => ({ toolConfig: { tools: [], toolChoice: step > 0 ? { any: {} } : { auto: {} } } });
  const { changed_params } = await diff(await stored(FORMS.Converse, (step) => ({ params: params(step) })), 0, 1);
  expect(changed_params).toMatchObject([{ name: "toolConfig.toolChoice", after: { any: {} } }]);
});

test("history that moves into a Gemini cache is held, and history dropped beside a cache is lost", async () => {
  const params = { cachedContent: "cachedContents/a" };
  const moved = await stored(FORMS.Gemini, (step, turns) => (step > 3 ? { turns: turns.slice(4), params } : {}));
  expect(await alarms(moved)).toEqual([]);
  expect((await service.call("get_step_context", { trace_id: moved, step_index: 4 })).held_by_provider).toMatchObject([
    { kind: "cached_content", id: params.cachedContent },
  ]);
  const lost = await stored(FORMS.Gemini, (step, turns) => ({ turns: turns.slice(step > 3 ? 4 : 0), params }));
  expect(await alarms(lost)).toEqual([["dropped_message", 4]]);
});

test("a Workers AI tool loop, with no call ids, raises no alarm", async () => {
  const call = { name: "find", arguments: { n: 1 } };
  const step = (messages, response) => ({
    url: undefined,
    request: {
      model: "@cf/meta/llama-3.1-8b-instruct",
      tools: TOOLS,
      messages: [{ role: "user", content: TASK }, ...messages],
    },
    response: { ...response, usage: { prompt_tokens: 500, completion_tokens: 9 } },
  });
  const history = [
    { role: "assistant", content: JSON.stringify(call) },
    { role: "tool", content: RETURNED[0] },
  ];
  const run = new Run(newId())
    .step([], undefined, step([], { response: null, tool_calls: [call] }))
    .tool("find", call.arguments, RETURNED[0])
    .step([], undefined, step(history, { response: "Done." }));
  await service.store(run.batch);
  expect(await alarms(run.id)).toEqual([]);
  const { model_call } = await service.call("get_step_context", { trace_id: run.id, step_index: 1 });
  expect(model_call.token_counts.prompt_tokens).toBe(500);
  expect(model_call.cost_usd).toBeGreaterThan(0);
});
