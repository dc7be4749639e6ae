// Two instrumentations that each record the same call, in spans of which neither is the other's parent.
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { SimpleSpanProcessor, TracerProvider } from "@opentelemetry/sdk-trace";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { assistant, calls, result, schema, START, system, user } from "../support/chat.ts";
import { newId, OWNER_KEY, useService } from "../support/service.ts";
import { DIALECTS, GEN_AI, otlpJson } from "../support/spans.ts";

const service = useService();
const MESSAGES = [system("Be brief."), user("Where is it?"), calls(["c1", "find", { n: 7 }]), result("c1", "Leeds")];
const chat = (dialect, { messages = MESSAGES, reply = "In Leeds." } = {}) =>
  DIALECTS[dialect].model(messages, assistant(reply), [schema("find")])[0];
const withId = (attributes, id) => ({ ...attributes, "gen_ai.response.id": id });

/** The framework's span begins a little before the client's, and ends a little after. */
const framework = (attributes = chat("OpenInference"), more = {}) => ({
  scope: "framework",
  attributes,
  start: 0,
  end: 1010,
  ...more,
});
const client = (attributes = chat("OpenLLMetry"), more = {}) => ({
  scope: "client",
  attributes,
  start: 5,
  end: 1000,
  ...more,
});

/** Sends each list of span numbers as one post, twice over, and returns what the trace then holds. */
async function send(spans, posts) {
  const traceId = crypto.randomUUID().replaceAll("-", "");
  const scoped = spans.map(({ scope, attributes, start, end, ...fields }, at) => {
    const span = {
      spanId: String(at + 1).padStart(16, "0"),
      parentSpanId: "f".repeat(16),
      startTimeUnixNano: `${START + start}000000`,
      endTimeUnixNano: `${START + end}000000`,
      ...fields,
    };
    return { scope: { name: scope }, ...otlpJson(traceId, [attributes, span]).resourceSpans[0].scopeSpans[0] };
  });
  const warnings = [];
  for (const numbers of [...posts, ...posts]) {
    const body = { resourceSpans: [{ scopeSpans: numbers.map((at) => scoped[at]) }] };
    const { status, partialSuccess } = await service.send("POST", "/v1/traces", body);
    expect([status, partialSuccess?.rejectedSpans ?? "0"]).toEqual([200, "0"]);
    warnings.push(partialSuccess?.errorMessage);
  }
  const { steps } = await service.call("get_trace", { trace_id: traceId });
  const { total_prompt_tokens: tokens } = await service.call("get_token_accounting", { trace_id: traceId });
  return { traceId, steps: steps.length, tokens, warnings: warnings.join() };
}

describe.each([
  ["in one post", [[0, 1]]],
  ["the outer first", [[0], [1]]],
  ["the inner first", [[1], [0]]],
])("%s", (_order, posts) => {
  const reworded = chat("OpenLLMetry", { messages: [user("As the client saw it")] });
  test.each([
    ["equal content", framework(), client()],
    ["equal content in the other dialects", framework(chat("Vercel")), client(chat("GenAI attributes"))],
    ["one dialect", framework(chat("OpenLLMetry")), client()],
    ["one tracer", framework(), client(undefined, { scope: "framework" })],
    ["a response id on one side", framework(), client(withId(chat("OpenLLMetry"), "r1"))],
    ["one response id", framework(withId(chat("OpenInference"), "r1")), client(withId(reworded, "r1"))],
    ["one response id and no scope", ...[framework, client].map((span) => span(withId(reworded, "r1"), { scope: "" }))],
    ["equal usage and no content", framework(GEN_AI), client(GEN_AI)],
  ])("spans with %s are one step", async (_what, ...spans) => {
    expect(await send(spans, posts)).toMatchObject({ steps: 1, tokens: 100 });
  });

  const changed = (attributes) => client({ ...chat("OpenLLMetry"), ...attributes });
  test.each([
    ["one instrumentation", framework(), framework(undefined, { start: 5 })],
    ["one instrumentation and a cached response", ...[0, 5].map((start) => client(withId(reworded, "r1"), { start }))],
    ["no scope and no id", ...[framework, client].map((span) => span(reworded, { scope: "" }))],
    ["two response ids", framework(withId(chat("OpenInference"), "r1")), changed({ "gen_ai.response.id": "r2" })],
    ["no overlap", framework(), client(undefined, { start: 1010, end: 2000 })],
    ["other messages", framework(), client(reworded)],
    ["another reply", framework(), client(chat("OpenLLMetry", { reply: "In York." }))],
    ["another model", framework(), changed({ "gen_ai.request.model": "gpt-4o-mini" })],
    ["another temperature", framework(), changed({ "gen_ai.request.temperature": 1 })],
    ["other usage", framework(), changed({ "gen_ai.usage.completion_tokens": 8 })],
    ["one failure", framework(), client(undefined, { status: { code: 2, message: "Cancelled" } })],
    ["two agents", framework({ ...chat("OpenInference"), "agent.name": "a" }), changed({ "agent.name": "b" })],
    ["two hosts", framework({ ...chat("OpenInference"), "server.address": "a" }), changed({ "server.address": "b" })],
  ])("spans with %s stay two steps", async (_what, ...spans) => {
    expect(await send(spans, posts)).toMatchObject({ steps: 2, tokens: 200 });
  });
});

test("the messages are kept whichever span has them, and the usage counts once", async () => {
  const spans = [framework(), client(GEN_AI)];
  for (const posts of [[[0, 1]], [[0], [1]]]) {
    const stored = await send(spans, posts);
    expect(stored).toMatchObject({ steps: 1, tokens: 100 });
    expect(JSON.parse(await service.bytes(stored.traceId, 0)).messages).toEqual(MESSAGES);
  }
  const late = await send(spans, [[1], [0]]);
  expect(late).toMatchObject({ steps: 2, tokens: 100, warnings: expect.stringContaining("Stored twice") });
  expect(JSON.parse(await service.bytes(late.traceId, 0)).messages).toEqual(MESSAGES);
});

test("a span with only messages and one with only usage are one step if a response id joins them", async () => {
  const entries = Object.entries(chat("OpenInference")).filter(([key]) => !key.includes("token_count"));
  const withoutUsage = Object.fromEntries(entries);
  const joined = [framework(withId(withoutUsage, "r1")), client(withId(GEN_AI, "r1"))];
  expect(await send(joined, [[0, 1]])).toMatchObject({ steps: 1, tokens: 100 });
  expect(await send([framework(withoutUsage), client(GEN_AI)], [[0, 1]])).toMatchObject({ steps: 2, tokens: 100 });
});

describe("three equal calls at once, each recorded twice", () => {
  const fanOut = (named = (attributes, _call) => attributes) =>
    [0, 1, 2].flatMap((call) => [
      framework(named(chat("OpenInference"), call), { start: call }),
      client(named(chat("OpenLLMetry"), call), { start: call + 5 }),
    ]);
  const anyPosts = fc
    .array(fc.nat(5), { minLength: 6, maxLength: 6 })
    .map((postOfSpan) => Object.values(Object.groupBy(postOfSpan.keys(), (at) => postOfSpan[at])));
  const options = { seed: 20_261_226, numRuns: 12 };

  test.each([
    ["call by call", [1, 0, 3, 2, 5, 4]],
    ["the client's first", [1, 3, 5, 0, 2, 4]],
  ])("are three steps when their spans end %s, in batches of any size", async (_order, ended) => {
    for (const size of [1, 2, 3, 4, 6]) {
      const posts = Object.values(Object.groupBy(ended, (_span, at) => Math.floor(at / size)));
      expect(await send(fanOut(), posts), `batches of ${size}`).toMatchObject({ steps: 3, tokens: 300 });
    }
  });

  test("are three steps however they are posted, if they have response ids", async () => {
    const spans = fanOut((attributes, call) => withId(attributes, `r${call}`));
    const property = fc.asyncProperty(anyPosts, async (posts) => {
      expect(await send(spans, posts)).toMatchObject({ steps: 3, tokens: 300 });
    });
    await fc.assert(property, options);
  });

  test("are never fewer than three steps, however they are posted", async () => {
    const property = fc.asyncProperty(anyPosts, async (posts) => {
      expect((await send(fanOut(), posts)).steps).toBeGreaterThanOrEqual(3);
    });
    const examples = [[[[0, 2, 5], [3], [4], [1]]], [[[0], [1, 3], [2], [4], [5]]]];
    await fc.assert(property, { ...options, examples });
  });
});

test("a tool that two instrumentations recorded ran once, and its retry is a second run", async () => {
  const tool = (dialect) => DIALECTS[dialect].tool("c1", "find", { n: 7 }, "Leeds");
  const spans = [
    framework(tool("Vercel")),
    client(tool("GenAI attributes")),
    client(tool("GenAI attributes"), { start: 2000, end: 3000 }),
    client(undefined, { start: 4000, end: 5000 }),
  ];
  const { traceId } = await send(spans, [[0, 1, 2, 3]]);
  const exported = await (await service.fetch(`/v1/traces/${traceId}/export`)).text();
  expect(exported.match(/^\{"type":"tool_call"/gm)).toHaveLength(2);
});

test("two real tracers, in protobuf and in separate OpenTelemetry traces of one session, give one step", async () => {
  const exporter = new OTLPTraceExporter({
    url: `${service.url}/v1/traces`,
    headers: { authorization: `Bearer ${OWNER_KEY}` },
  });
  const provider = new TracerProvider({ spanProcessors: [new SimpleSpanProcessor({ exporter })] });
  const trace_id = newId();
  for (const { scope, attributes, start, end } of [client(), framework(chat("OpenLLMetry"))]) {
    const options = { attributes: { ...attributes, "session.id": trace_id }, startTime: new Date(START + start) };
    const span = provider.getTracer(scope).startSpan("chat", options);
    span.end(new Date(START + end));
    await provider.forceFlush();
  }
  await provider.shutdown();
  expect((await service.call("get_trace", { trace_id })).steps).toHaveLength(1);
});
