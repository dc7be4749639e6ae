// Losses, slow collectors, hosts that die, and bodies at the limit.
import { createHash } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import { convertV4MiniflareOptions, Miniflare } from "miniflare";
import { expect, test, vi } from "vitest";
import { startTrace } from "../../sdk/dist/index.js";
import { bundle } from "../support/bundle.ts";
import { assistant, CHAT_URL, completion, prose, user } from "../support/chat.ts";
import { listen, sendJson } from "../support/loopback.ts";
import { sse } from "../support/provider.ts";
import { newId, OWNER_KEY, useService } from "../support/service.ts";

const service = useService();
const chunk = (content, finish_reason = null) => ({ choices: [{ index: 0, delta: { content }, finish_reason }] });
const ask = async (trace, messages) =>
  (await trace.fetch(CHAT_URL, { method: "POST", body: JSON.stringify({ model: "gpt-4o", messages }) })).json();
const answering =
  (reply = () => "Hi") =>
  async () =>
    Response.json(completion(assistant(reply())));

const rejecting = (code) =>
  Response.json({ accepted: 0, rejected: [{ path: "steps[0]", code, message: code }] }, { status: 422 });

/** A user's Worker in a workerd of its own. It relays the model's answer, or with `flush` reports on it. */
async function startAgent() {
  const contents = `
    import { startTrace } from "./sdk/dist/index.js";
    export default { async fetch(request, env, context) {
      const { model, flush, ...options } = await request.json();
      const trace = startTrace({ ...options, waitUntil: (work) => context.waitUntil(work), onError() {} });
      const response = await trace.fetch(model + "/v1/chat/completions", { method: "POST", body: '{"messages":[]}' });
      return flush ? Response.json({ answer: await response.text(), ...(await trace.flush()) }) : response;
    } };`;
  const { script } = await bundle({ stdin: { contents, resolveDir: process.cwd() } });
  const mf = new Miniflare(
    convertV4MiniflareOptions({ cf: false, host: "127.0.0.1", modules: true, script, compatibilityDate: "2025-01-01" }),
  );
  const { origin } = await mf.ready;
  let stopped;
  const stop = () => (stopped ??= mf.dispose());
  const run = (options) =>
    fetch(origin, { method: "POST", body: JSON.stringify({ url: service.url, key: OWNER_KEY, ...options }) });
  return { run, stop, [Symbol.asyncDispose]: stop };
}

test("in workerd, flush tells the truth for 200, 401 and 500, and the model call never fails", async () => {
  await using agent = await startAgent();
  using model = await listen((_call, response) => response.end("the answer"));
  using broken = await listen((_call, response) => sendJson(response, {}, 500));
  const id = newId();
  const flush = async (options) => (await agent.run({ model: model.url, flush: true, ...options })).json();
  expect(await flush({ id })).toEqual({ answer: "the answer", sent: 1, failed: 0 });
  expect((await service.bytes(id, 0, "response")).toString()).toBe("the answer");
  const lost = (cause) => ({ answer: "the answer", sent: 0, failed: 1, errors: [expect.stringContaining(cause)] });
  expect([await flush({ key: "wrong" }), await flush({ url: broken.url, timeout: 2000 })]).toEqual([
    lost("401"),
    lost("500"),
  ]);
});

test.each([
  ["is whole when it ends", "ok"],
  ["keeps its request when the Worker is stopped", "no_response"],
])("in workerd, a long relayed stream %s", async (_name, state) => {
  await using agent = await startAgent();
  const { promise: open, resolve } = Promise.withResolvers();
  using model = await listen((_call, response) => {
    response.writeHead(200, { "content-type": "text/event-stream" }).write(sse([chunk("one ")])[0]);
    resolve(response);
  });
  const id = newId();
  const relayed = (await agent.run({ id, model: model.url })).text().catch(() => "cut");
  const step = () => service.call("get_step_context", { trace_id: id, step_index: 0 });
  // The request is stored while the stream is still running.
  await vi.waitFor(async () => expect((await step()).state).toBe("no_response"), 30_000);
  if (state === "ok") (await open).end(sse([chunk("two", "stop"), "[DONE]"]).join(""));
  else await agent.stop();
  const text = await relayed;
  await vi.waitFor(async () => expect((await step()).state).toBe(state), 30_000);
  expect((await service.bytes(id, 0)).toString()).toBe('{"messages":[]}');
  if (state === "ok") expect((await service.bytes(id, 0, "response")).toString()).toBe(text);
});

test("against a collector that never answers, the agent runs on, uploads are aborted, and every record is counted", async () => {
  using silent = await listen(() => {});
  const warn = vi.spyOn(console, "warn").mockImplementation(() => {});
  const trace = startTrace({ url: silent.url, timeout: 1500, fetch: answering() });
  for (let turn = 0; turn < 100; turn++) await ask(trace, [user(prose(turn))]);
  // No call waited for an upload: none has been given up yet.
  expect(warn).not.toHaveBeenCalled();
  expect(await trace.flush()).toEqual({ sent: 0, failed: 100, errors: [expect.stringContaining("timed out")] });
  await Promise.all(silent.received.map((call) => call.closed));
  expect([silent.received.length > 0, warn.mock.calls.length]).toEqual([true, 1]);
  warn.mockRestore();
});

test("the queue holds a long backlog of one conversation, and refuses new content past its bound", async () => {
  const { promise: gate, resolve: release } = Promise.withResolvers();
  const errors = [];
  const trace = service.trace({
    transport: async (url, init) => (await gate, fetch(url, init)),
    fetch: answering(),
    onError: (error) => errors.push(error.message),
  });
  const history = [user(prose("long", 1e6))];
  for (let turn = 0; turn < 40; turn++) await ask(trace, [...history, user(`Turn ${turn}`)]);
  await setTimeout(50);
  expect(errors).toEqual([]);
  for (let turn = 0; turn < 8; turn++) trace.tool("dump", () => String(turn).repeat(6e6))();
  release();
  const { sent, failed } = await trace.flush();
  expect([sent + failed, failed > 0, errors.length]).toEqual([48, true, failed]);
  expect(errors[0]).toContain("queue was full");
  expect((await service.call("get_trace", { trace_id: trace.id })).gaps).toMatchObject([{ lost_records: failed }]);
  expect(JSON.parse((await service.bytes(trace.id, 39)).toString()).messages[1]).toEqual(user("Turn 39"));
  // Once it has drained it takes records again, however much has passed through it.
  for (let turn = 0; turn < 7; turn++) {
    trace.tool("dump", () => String(turn).repeat(6e6))();
    expect(await trace.flush()).toEqual({ sent: 1, failed: 0 });
  }
});

test("a Retry-After past the deadline is not tried before it", async () => {
  using busy = await listen((_call, response) => sendJson(response, {}, 429, { "retry-after": "60" }));
  const trace = startTrace({ url: busy.url, onError() {} });
  trace.record({ request: "{}" });
  expect([(await trace.flush()).failed, busy.received.length]).toEqual([1, 1]);
});

test("a 5 MB request is exact, and one past the limit leaves its size, hash and reason, and no false finding", async () => {
  const replies = [prose(1), prose(2), prose(3)];
  const trace = service.trace({ fetch: answering(() => replies.shift()), onError() {} });
  const first = [user(prose("large", 5 * 2 ** 20))];
  const second = [...first, assistant(prose(1)), user("é".repeat(5 * 2 ** 20))];
  for (const messages of [first, second, [assistant(prose(1)), user("Go on")]]) await ask(trace, messages);
  expect(await trace.flush()).toEqual({ sent: 3, failed: 0, errors: [expect.stringContaining("10 MB")] });
  const [exact, over] = [first, second].map((messages) => Buffer.from(JSON.stringify({ model: "gpt-4o", messages })));
  expect((await service.bytes(trace.id, 0)).equals(exact)).toBe(true);
  expect(await service.call("get_step_context", { trace_id: trace.id, step_index: 1 })).toMatchObject({
    state: "ok",
    request_omitted: {
      size: over.length,
      sha256: createHash("sha256").update(over).digest("hex"),
      reason: expect.stringContaining("10 MB"),
    },
  });
  expect(await service.findings(trace.id, { unparsed: 1 })).toEqual([]);
});

test("a tool call too large for a post costs only its own content", async () => {
  const trace = service.trace({ onError() {} });
  trace.tool("write", (args) => args)({ text: "x".repeat(6e6) });
  trace.record({ request: "{}" });
  expect(await trace.flush()).toEqual({ sent: 2, failed: 0, errors: [expect.stringContaining("10 MB")] });
});

test.each([
  ["is refused", () => new Response("No", { status: 400 }), 1],
  ["is told that its base is missing", () => rejecting("missing_base"), 0],
])("a 12 MB context goes on as deltas after a post that %s", async (_name, fail, failed) => {
  let mustFail = false;
  const transport = async (url, init) => {
    if (!mustFail) return fetch(url, init);
    mustFail = false;
    return fail();
  };
  const trace = service.trace({ transport, onError() {} });
  let request = "";
  const results = [];
  for (const [turn, size] of [6e6, 6e6, 100, 100, 100].entries()) {
    request += prose(turn, size);
    mustFail = turn === 2;
    trace.record({ request });
    results.push(await trace.flush());
  }
  expect(results.map((result) => result.failed)).toEqual([0, 0, failed, 0, 0]);
  expect(results.flatMap((result) => result.errors ?? [])).toHaveLength(failed);
  expect((await service.bytes(trace.id, "latest")).equals(Buffer.from(request))).toBe(true);
});

test("results with many objects take no other record with them, and one with too many is kept as text", async () => {
  const trace = service.trace();
  trace.record({ request: '{"messages":[]}' });
  for (const length of [250_000, 250_000, 250_000, 700_000])
    trace.tool("rows", () => Array.from({ length }, () => []))();
  expect(await trace.flush()).toEqual({ sent: 5, failed: 0 });
});

test("a response under 10 MB that escaping makes too long is not said to be over 10 MB", async () => {
  const trace = service.trace({ onError() {} });
  const event = sse([chunk("word")])[0];
  trace.record({ request: "{}", response: event.repeat(9.3e6 / event.length) });
  expect((await trace.flush()).errors).toEqual([expect.stringContaining("as JSON it does not fit in a post")]);
});

test("arguments that are too large for a post leave their size, and the result is kept", async () => {
  const trace = service.trace({ onError() {} });
  trace.record({ request: { messages: [user("Save it")] } });
  trace.tool("write", () => "stored")({ text: "x".repeat(11e6) });
  expect(await trace.flush()).toEqual({ sent: 2, failed: 0, errors: [expect.stringContaining("10 MB")] });
  expect((await service.call("get_step_context", { trace_id: trace.id, step_index: 0 })).tool_calls).toMatchObject([
    { result_as_returned: "stored", args_raw: { args_omitted: { size: 11e6 + 11 } } },
  ]);
});
