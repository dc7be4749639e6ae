import { readFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { expect, test } from "vitest";
import { prose } from "../support/chat.ts";
import { useCli } from "../support/cli.ts";
import { block, message, part, tool, writeCtrace } from "../support/ctrace.ts";
import { useService } from "../support/service.ts";

const service = useService();
const cli = useCli(service);

function load(name, runs, version) {
  writeCtrace(join(cli.folder, name), runs, version);
  return cli.run(["import", name]);
}
const typesIn = async (id, options) => (await service.findings(id, options)).map(({ type }) => type);
const stepsOf = async (trace_id) => (await service.call("get_trace", { trace_id })).steps;

const PROMPT = message("system", prose("prompt", 6000));

/** How ctxdiff stores each API's schema, text, call and result. */
const SHAPES = {
  chat: {
    schema: { type: "function", function: { name: "find" } },
    say: message,
    call: (id, args) =>
      part("assistant", { id, type: "function", function: { name: "find", arguments: JSON.stringify(args) } }),
    result: (_, text) => message("tool", text),
    usage: { prompt_tokens: 1800, completion_tokens: 20, total_tokens: 1820 },
  },
  responses: {
    schema: { type: "function", name: "find" },
    say: part,
    call: (call_id, args) =>
      part("assistant", { type: "function_call", call_id, name: "find", arguments: JSON.stringify(args) }),
    result: (call_id, output) => part("tool", { type: "function_call_output", call_id, output }),
    usage: { input_tokens: 1800, output_tokens: 20, total_tokens: 1820 },
  },
  anthropic: {
    params: { model: "claude-sonnet-4-5", max_tokens: 100 },
    schema: { name: "find", input_schema: {} },
    say: (role, text) => part(role, { type: "text", text }),
    call: (id, input) => part("assistant", { type: "tool_use", id, name: "find", input }),
    result: (tool_use_id, content) => part("user", { type: "tool_result", tool_use_id, content }),
    marked: (last) => [part(last.role, { ...JSON.parse(last.text), cache_control: { type: "ephemeral" } })],
    usage: { input_tokens: 1800, output_tokens: 20 },
  },
  gemini: {
    params: { model: "gemini-2.5-flash" },
    schema: { functionDeclarations: [{ name: "find" }] },
    say: part,
    call: (_, args) => part("assistant", { functionCall: { name: "find", args } }),
    result: (_, output) => part("user", { functionResponse: { name: "find", response: { output } } }),
    usage: { prompt_token_count: 1800, candidates_token_count: 20 },
  },
  bedrock: {
    params: { modelId: "anthropic.claude-sonnet-4-5-20250929-v1:0" },
    schema: { name: "find", inputSchema: {} },
    say: part,
    call: (toolUseId, input) => part("assistant", { toolUse: { toolUseId, name: "find", input } }),
    result: (toolUseId, text) => part("user", { toolResult: { toolUseId, content: [{ text }] } }),
    marked: (last) => [last, part("user", { cachePoint: { type: "default" } })],
    usage: { inputTokens: 1800, outputTokens: 20 },
  },
};

/** A healthy loop with parallel calls and an image. */
function loop(id, { params, schema, say, call, result, usage, marked = (last) => [last] }, stored) {
  const image = block("user", "image", "image:sha256:00", { stored: "[image 1024×768 · ~765 tok]" });
  const history = [PROMPT, tool(schema), image, say("user", "Where are my orders?")];
  const calls = [];
  for (let turn = 0; turn < 5; turn++) {
    calls.push({ blocks: [...history.slice(0, -1), ...marked(history.at(-1))], usage });
    const ids = [`a${turn}`, `b${turn}`];
    history.push(
      say("assistant", `Looking, try ${turn}.`),
      ...ids.map((each) => ({ ...call(each, { order: each }), ...(stored && { text: stored }) })),
      ...ids.map((each) => result(each, prose(each))),
    );
  }
  return { id, params, calls };
}

test("healthy runs of every API have no findings, and a second import adds nothing", async () => {
  const runs = Object.entries(SHAPES).map(([id, shape]) => loop(id, shape));
  expect(await load("healthy.ctrace", runs)).toMatchObject({
    code: 0,
    err: "",
    out: expect.stringContaining("(ctrace): imported 25 records of 5 traces"),
  });
  for (const { id } of runs) {
    expect(await typesIn(id), id).toEqual([]);
    expect((await stepsOf(id)).at(-1), id).toMatchObject({
      step_index: 4,
      state: "ok",
      prompt_tokens: 1800,
      completion_tokens: 20,
    });
    const { fidelity, blocks, model_call } = await service.call("get_step_context", {
      trace_id: id,
      step_index: 1,
      view: "outline",
    });
    expect([fidelity, model_call.cost_usd > 0], id).toEqual(["imported", id !== "bedrock"]);
    expect(
      blocks.flatMap(({ kind, tool }) => (tool === "find" ? kind : [])),
      id,
    ).toEqual(["tool_schema", "tool_call", "tool_call", "tool_result", "tool_result"]);
  }
  const stored = async () =>
    (await service.json("/v1/usage")).projects.map(({ steps, stored_bytes }) => [steps, stored_bytes]);
  const before = await stored();
  await cli.ok("import", "healthy.ctrace");
  expect(await stored()).toEqual(before);
});

test("real faults are found, with agents and marks kept", async () => {
  const policy = message("user", "Refunds are allowed for ninety days after delivery.", { tag: "policy" });
  const turns = [1, 2, 3, 4].flatMap((turn) => [
    message("user", prose(`q${turn}`)),
    message("assistant", prose(`a${turn}`)),
  ]);
  const contexts = [[policy, ...turns.slice(0, 3)], [policy, ...turns.slice(0, 5)], turns.slice(2, 7)];
  const calls = contexts.map((blocks, at) => ({
    blocks: [PROMPT, ...blocks],
    agent: "support",
    step: "answer",
    error: at === 2 ? "RateLimitError" : undefined,
  }));
  await load("faults.ctrace", [{ id: "faults", calls }]);
  expect(await typesIn("faults")).toEqual(expect.arrayContaining(["model_error", "tagged_eviction"]));
  expect((await stepsOf("faults"))[0]).toMatchObject({ agent_name: "support", mark: "answer", latency_ms: 250 });
});

test("what redaction, edits and uncounted cache hide is not guessed at", async () => {
  const edited = [1, 2, 3].map((turn) => ({
    blocks: [message("system", `It is minute ${turn}. ${PROMPT.text}`, { tag: "policy" }), message("user", "Hi")],
    usage: { input_tokens: 4, output_tokens: 20 },
  }));
  const { out } = await load("hidden.ctrace", [
    loop("redacted", SHAPES.chat, "[REDACTED]"),
    { id: "edited", calls: edited },
  ]);
  expect(out).toContain("4 calls will not be analysed");
  expect(await typesIn("redacted", { unparsed: 4 })).toEqual([]);
  expect(await typesIn("edited")).not.toContain("tagged_eviction");
  expect((await stepsOf("edited"))[0]).toMatchObject({ prompt_tokens: null, completion_tokens: 20 });
});

test("version 1 is read, and a newer one or another database is refused", async () => {
  expect(message("user", "hi").hash).toBe("4e6c4093072114cd3ec3641653e12f750391cded3515bf460ccd07162c647685");
  const run = (id) => [{ id, calls: [{ blocks: [message("user", "hi")] }] }];
  await load("old.ctrace", run("old"), 1);
  expect(await stepsOf("old")).toMatchObject([{ user_text: "hi", agent_name: "shop" }]);
  expect(await load("new.ctrace", run("new"), 3)).toMatchObject({
    code: 1,
    err: expect.stringMatching(/^ctxtrail: new\.ctrace: Its schema_version is "3"/),
  });
  new DatabaseSync(join(cli.folder, "other.db")).exec("CREATE TABLE notes (text)");
  expect(await cli.run(["import", "other.db"])).toMatchObject({
    code: 1,
    err: expect.stringContaining("neither ctx-capture's database nor a .ctrace"),
  });
});

test("a .ctrace that is posted to the service is pointed to the command", async () => {
  const file = join(cli.folder, "posted.ctrace");
  writeCtrace(file, [{ id: "posted", calls: [{ blocks: [PROMPT] }] }]);
  const reply = await service.fetch("/v1/import", { method: "POST", body: readFileSync(file) });
  expect([reply.status, await reply.text()]).toEqual([400, expect.stringContaining("`ctxtrail import FILE`")]);
});
