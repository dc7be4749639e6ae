import { gunzipSync } from "node:zlib";
import OpenAI from "openai";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { gatewayFetch } from "../../sdk/src/ai.ts";
import { currentTrace, withTrace } from "../../sdk/src/context.ts";
import { assistant, CHAT_URL, completion, prose, system, user } from "../support/chat.ts";
import { listen, sendJson } from "../support/loopback.ts";
import { useService } from "../support/service.ts";

const service = useService();
const exchange = (text) => ({
  request: { model: "gpt-4o", messages: [system("Help."), user(text)] },
  response: completion(assistant("Done.")),
});

test("child, mark, tag and metadata reach the trace", async () => {
  const trace = service.trace({ agent: "lead", version: "abc", metadata: { customer: "c_81", seats: 3 } });
  trace.tag("policy", ["No refunds"]);
  trace.record(exchange("one"));
  trace.mark("plan");
  trace.record({ ...exchange("two"), request: JSON.stringify(exchange("two").request) });
  trace.child("researcher").record(exchange("three"));
  trace.mark();
  trace.record(exchange("four"));
  expect(await trace.flush()).toEqual({ sent: 5, failed: 0 });
  expect(await trace.flush()).toEqual({ sent: 0, failed: 0 });

  const stored = await service.call("get_trace", { trace_id: trace.id });
  expect(stored).toMatchObject({
    agent_name: "lead",
    agent_version: "abc",
    metadata: { customer: "c_81", seats: 3 },
    agents: [{ name: "lead" }, { name: "researcher", parent: "lead" }],
    tags: [{ label: "policy", texts: 1 }],
  });
  expect(stored.steps.map((step) => [step.user_text, step.agent_name, step.mark])).toEqual([
    ["one", "lead", undefined],
    ["two", "lead", "plan"],
    ["three", "researcher", "plan"],
    ["four", "lead", undefined],
  ]);
  const fidelity = async (step_index) =>
    (await service.call("get_step_context", { trace_id: trace.id, step_index })).fidelity;
  expect([await fidelity(0), await fidelity(1)]).toEqual(["reserialized", "wire"]);
});

test("metadata that JSON cannot hold becomes placeholders, and the call is stored", async () => {
  const metadata = {
    big: 1n,
    get broken() {
      throw new Error("no");
    },
    self: {},
  };
  metadata.self = metadata;
  const trace = service.trace({ metadata, fetch: async () => new Response("{}") });
  expect((await trace.fetch("https://api.openai.com/v1/chat/completions", { method: "POST", body: "{}" })).ok).toBe(
    true,
  );
  await trace.flush();
  expect((await service.call("get_trace", { trace_id: trace.id })).metadata).toEqual({
    big: "1",
    broken: "[unreadable]",
    self: "[circular]",
  });
});

test("a wrapped tool returns and throws as it did, and is recorded as it returned", async () => {
  const trace = service.trace();
  trace.record(exchange("go"));
  const failure = new Error("no such order");
  const owner = {
    prefix: "A-",
    find: trace.tool("find", function (number) {
      return { id: this.prefix + number };
    }),
  };
  const found = owner.find(7);
  found.id = "changed afterwards";
  await expect(trace.tool("fail", () => Promise.reject(failure))()).rejects.toBe(failure);
  await trace.flush();
  expect((await service.call("get_step_context", { trace_id: trace.id, step_index: 0 })).tool_calls).toMatchObject([
    { tool_name: "find", args_raw: 7, result_as_returned: { id: "A-7" }, comparison: "not_inserted" },
    { tool_name: "fail", error: "Error: no such order" },
  ]);
});

test("an upload whose answer is lost is retried and stored once", async () => {
  let posts = 0;
  const transport = async (url, init) => {
    const response = await fetch(url, init);
    if (++posts === 1) throw new Error("connection reset");
    return response;
  };
  const trace = service.trace({ transport });
  trace.record(exchange("once"));
  expect(await trace.flush()).toEqual({ sent: 1, failed: 0 });
  expect([posts, (await service.call("get_trace", { trace_id: trace.id })).step_count]).toEqual([2, 1]);
});

test("when the service lacks a delta's base, the whole request is sent", async () => {
  let posts = 0;
  const transport = async (url, init) =>
    ++posts === 1 ? Response.json({ accepted: 1, rejected: [] }) : fetch(url, init);
  const trace = service.trace({ transport });
  const [first, second] = [prose(1, 3000), `${prose(1, 3000)} and more`].map((text) =>
    JSON.stringify(exchange(text).request),
  );
  for (const request of [first, second]) {
    trace.record({ request });
    expect(await trace.flush()).toEqual({ sent: 1, failed: 0 });
  }
  expect([posts, (await service.bytes(trace.id, 0)).toString()]).toEqual([3, second]);
});

test("a wrong key is reported by flush and onError, and the call goes through", async () => {
  const errors = [];
  const trace = service.trace({
    key: "wrong",
    onError: (error) => errors.push(error.message),
    fetch: async () => Response.json({ fine: true }),
  });
  expect(await (await trace.fetch(CHAT_URL, { method: "POST", body: "{}" })).json()).toEqual({ fine: true });
  expect(await trace.flush()).toEqual({ sent: 0, failed: 1, errors: [expect.stringMatching(/401.*key is not valid/)] });
  expect(errors).toEqual([expect.stringContaining("key is not valid")]);
});

test("only model calls are recorded, and isModelCall overrides the rule", async () => {
  using server = await listen((_call, response) => sendJson(response, {}));
  const paths = ["/v1/chat/completions", "/v1/embeddings", "/channels/1/messages", "/generate"];
  const recorded = async (isModelCall) => {
    const trace = service.trace({ isModelCall });
    for (const path of paths) await trace.fetch(new Request(server.url + path, { method: "POST", body: `"${path}"` }));
    const { sent } = await trace.flush();
    return Promise.all(
      Array.from({ length: sent }, async (_, index) => JSON.parse(await service.bytes(trace.id, index))),
    );
  };
  expect(await recorded()).toEqual(["/v1/chat/completions"]);
  expect(await recorded((url, byDefault) => byDefault || url.pathname === "/generate")).toEqual([
    "/v1/chat/completions",
    "/generate",
  ]);
  expect(server.received.map((call) => JSON.parse(call.body))).toEqual([...paths, ...paths]);
});

test("a call that never connects is stored as failed, and its error reaches the caller", async () => {
  const failure = new TypeError("fetch failed");
  const trace = service.trace({ fetch: () => Promise.reject(failure) });
  await expect(trace.fetch(CHAT_URL, { method: "POST", body: '{"messages":[]}' })).rejects.toBe(failure);
  await trace.flush();
  expect(await service.call("get_step_context", { trace_id: trace.id, step_index: 0 })).toMatchObject({
    state: "failed",
    model_call: { error: "TypeError: fetch failed" },
  });
});

test("a Request in place of init, a stream and bytes are sent untouched and recorded", async () => {
  using server = await listen((_call, response) => sendJson(response, {}));
  const url = `${server.url}/v1/chat/completions`;
  const trace = service.trace();
  await trace.fetch(
    url,
    new Request("http://127.0.0.1/", { method: "POST", body: '"relayed"', headers: { "x-kept": "yes" } }),
  );
  await trace.fetch(url, { method: "post", body: new Blob(['"streamed"']).stream(), duplex: "half" });
  await trace.fetch(new URL(url), { method: "POST", body: Buffer.from('"bytes"') });
  expect(await trace.flush()).toEqual({ sent: 3, failed: 0 });
  expect(server.received.map((call) => JSON.parse(call.body))).toEqual(["relayed", "streamed", "bytes"]);
  expect(server.received[0].headers["x-kept"]).toBe("yes");
  for (const [index, call] of server.received.entries())
    expect(await service.bytes(trace.id, index)).toEqual(call.body);
});

test("a response with an odd status stays readable, and a header's value is not uploaded in an error", async () => {
  using server = await listen((_call, response) => sendJson(response, { denied: true }, 999));
  const url = `${server.url}/v1/chat/completions`;
  const trace = service.trace();
  expect(await (await trace.fetch(url, { method: "POST", body: "{}" })).json()).toEqual({ denied: true });
  await expect(
    trace.fetch(url, { method: "POST", body: "{}", headers: { authorization: "sk-secret\nrest" } }),
  ).rejects.toThrow("sk-secret");
  await trace.flush();
  expect((await service.call("read_block", { trace_id: trace.id, step_index: 1, path: "error" })).text).toMatch(
    /^TypeError: [^"]*…[^"]*$/,
  );
});

test("a request and a response that fit only apart are both stored", async () => {
  const [request, response] = ["q".repeat(6e6), "a".repeat(5e6)];
  const trace = service.trace();
  trace.record({ request, response });
  expect(await trace.flush()).toEqual({ sent: 1, failed: 0 });
  expect([(await service.bytes(trace.id, 0)).length, (await service.bytes(trace.id, 0, "response")).length]).toEqual([
    6e6, 5e6,
  ]);
});

test("a flush counts a tool that is still running, and gives up on a dead service after one post", async () => {
  let posts = 0;
  const trace = service.trace({
    onError() {},
    transport: async () => new Response(`post ${++posts}`, { status: 400 }),
  });
  void trace.tool("slow", () => new Promise(() => {}))();
  for (let step = 0; step < 5; step++) trace.record({ request: prose(step, 10).repeat(300_000) });
  expect(await trace.flush()).toMatchObject({ sent: 0, failed: 5, pending: 1 });
  expect(posts).toBe(1);
});

const DIGITS = "1234567890123456789";
test.each([
  ["a bigint", BigInt(DIGITS)],
  ["raw JSON", JSON.rawJSON(DIGITS)],
])("a huge integer that is given as %s keeps its digits, and can be listed by", async (_name, order) => {
  const trace = service.trace({ metadata: { order } });
  trace.record(exchange("go"));
  trace.tool("find", () => ({ order, plain: 1e18 }))({ order });
  await trace.flush();
  expect((await service.call("get_step_context", { trace_id: trace.id, step_index: 0 })).tool_calls).toMatchObject([
    { args_raw: { order: DIGITS }, result_as_returned: { order: DIGITS } },
  ]);
  const { traces } = await service.call("list_traces", { metadata: { order: DIGITS } });
  expect(traces.map((each) => each.trace_id)).toContain(trace.id);
});

test("keepsHistory is said of one agent and its branches, and not of its sub-agents", async () => {
  const steps = [];
  const transport = (url, init) => {
    steps.push(...JSON.parse(gunzipSync(init.body)).steps);
    return fetch(url, init);
  };
  const trace = service.trace({ agent: "lead", keepsHistory: true, transport });
  const keeping = { keepsHistory: true };
  const agents = [trace, trace.child(), trace.child("ranker"), trace.child("writer", keeping)];
  for (const agent of [...agents, currentTrace.child("editor", keeping)])
    withTrace(trace, () => agent.record(exchange("go")));
  expect(await trace.flush()).toEqual({ sent: 5, failed: 0 });
  expect(steps.map((step) => step.keeps_history)).toEqual([true, true, undefined, true, true]);
});

test("responses.compact() is recorded, read and priced, also from a client with no fetch", async () => {
  const reply = {
    id: "cmp_1",
    object: "response.compaction",
    output: [{ type: "compaction", id: "item_1", encrypted_content: "abc" }],
    usage: { input_tokens: 1000, output_tokens: 200, total_tokens: 1200 },
  };
  using provider = await listen((_call, response) => sendJson(response, reply));
  const trace = service.trace();
  const openai = trace.wrap(new OpenAI({ apiKey: "key", baseURL: `${provider.url}/v1` }));
  await openai.responses.compact({ model: "gpt-4o", input: [user("A long history")] });
  await openai.responses.compact({ model: "gpt-4o" });
  await trace.wrap({ responses: { compact: async () => reply } }).responses.compact({ model: "gpt-4o", input: "Hi" });
  expect(await trace.flush()).toEqual({ sent: 3, failed: 0 });
  await service.checkParsed(trace.id);
  const { traces } = await service.call("list_traces", { query: trace.id });
  expect(traces).toMatchObject([{ total_tokens: 3600, total_cost_usd: expect.closeTo(3 * 0.0045, 5) }]);
});

test("a conversation that goes on from responses.compact() is seen as summarised, and not as having lost its task", async () => {
  const said = (text) => ({ type: "message", role: "assistant", content: [{ type: "output_text", text }] });
  const task = user(prose("task"));
  const compacted = [task, { type: "compaction", id: "item_1", encrypted_content: "abc" }];
  const outputs = [[said(prose(1))], [said(prose(2))], compacted, [said(prose(3))]];
  using provider = await listen((_call, response) =>
    sendJson(response, { id: `resp_${outputs.length}`, output: outputs.shift() }),
  );
  const trace = service.trace();
  const { responses } = trace.wrap(new OpenAI({ apiKey: "key", baseURL: `${provider.url}/v1` }));
  const model = "gpt-4o";
  const history = [task];
  for (const turn of ["More", "And then?"]) {
    const { output } = await responses.create({ model, input: history });
    history.push(...output, user(turn));
  }
  const { output } = await responses.compact({ model, input: history });
  await responses.create({ model, input: [...output, user("Go on")] });
  expect(await trace.flush()).toEqual({ sent: 4, failed: 0 });
  expect(await service.findings(trace.id)).toMatchObject([
    { type: "dropped_message", severity: "low", step_index: 3, detail: expect.stringContaining("A summary replaced") },
  ]);
});

describe("with the global fetch replaced", () => {
  const post = (url) => fetch(url, { method: "POST", body: "{}" });
  test.each([
    ["by trace.fetch", (trace) => trace.fetch, post],
    ["by a wrapper of trace.fetch", (trace) => (input, init) => trace.fetch(input, init), post],
    ["by currentTrace.fetch", () => currentTrace.fetch, post],
    [
      "under a client that is also wrapped",
      (trace) => trace.fetch,
      (url, trace) => trace.wrap(new OpenAI({ apiKey: "key", baseURL: url })).chat.completions.create({}),
    ],
    [
      "under gatewayFetch",
      (trace) => trace.fetch,
      (url, trace) =>
        gatewayFetch(trace)(`${url}/language-model`, {
          method: "POST",
          headers: { "ai-language-model-id": "m" },
          body: "{}",
        }),
    ],
  ])("%s, a call is made once and recorded once", async (_name, replacement, call) => {
    using provider = await listen((_call, response) => sendJson(response, {}));
    onTestFinished(() => vi.unstubAllGlobals());
    // The second trace starts with the first one's replacement in place.
    for (const calls of [1, 2]) {
      const trace = service.trace();
      vi.stubGlobal("fetch", replacement(trace));
      await withTrace(trace, () => call(`${provider.url}/v1/chat/completions`, trace));
      expect([await trace.flush(), provider.received.length]).toEqual([{ sent: 1, failed: 0 }, calls]);
    }
  });
});
