import { readFileSync } from "node:fs";
import { OTLPTraceExporter as JsonExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { OTLPTraceExporter as ProtoExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { PbfReader } from "pbf";
import { describe, expect, test } from "vitest";
import { assistant, calls, prose, result, schema, system, user } from "../support/chat.ts";
import { newId, OWNER_KEY, Service, useService } from "../support/service.ts";
import { DIALECTS, GEN_AI, otlpJson, spanWriter } from "../support/spans.ts";

const service = useService();
const writer = (Exporter, { compression, ...options } = {}) =>
  spanWriter(
    new Exporter({
      url: `${service.url}/v1/traces`,
      headers: { authorization: `Bearer ${OWNER_KEY}` },
      compression,
      timeoutMillis: 60_000,
    }),
    options,
  );
const post = (body, init) => service.send("POST", "/v1/traces", body, init);
const otelId = () => crypto.randomUUID().replaceAll("-", "");
const found = async (id, options) =>
  (await service.findings(id, options)).map(({ type, step_index }) => `${type} ${step_index}`);
const stepsOf = async (trace_id) => (await service.call("get_trace", { trace_id })).steps;

const TOOLS = [schema("lookup")];
const ORDER = `${prose("order", 1210)} é😀`;
const opening = [system(prose("rules")), user(prose("ask"))];
const call = calls(["c1", "lookup", { order: 7 }]);
const [answer, followUp] = [assistant(prose("answer")), user(prose("more"))];
const conversation = (inserted) => [...opening, call, result("c1", inserted), answer, followUp];

/** Three model calls and a tool call, whose span has no session. */
async function run(spans, dialect, session, { inserted = ORDER, last = (all) => all } = {}) {
  const all = conversation(inserted);
  const root = spans.open({ ...GEN_AI, "gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "support" });
  const model = (messages, reply) => {
    const [attributes, events] = dialect.model(messages, reply, TOOLS);
    return spans.write(root, { [dialect.session]: session, ...attributes }, events);
  };
  await model(opening, call);
  await spans.write(root, dialect.tool("c1", "lookup", { order: 7 }, ORDER));
  await spans.write(root, { "http.method": "GET" });
  await model(all.slice(0, 4), answer);
  await model(last(all), assistant("Goodbye."));
  await spans.close(root);
  await spans.done();
  return root.spanContext().traceId;
}

describe.each(Object.entries(DIALECTS))("%s", (_name, dialect) => {
  test.each([
    ["JSON", JsonExporter, {}],
    ["gzipped protobuf", ProtoExporter, { compression: "gzip" }],
    ["protobuf, a span to a post", ProtoExporter, { oneByOne: true }],
    ["gzipped JSON, a span to a post", JsonExporter, { compression: "gzip", oneByOne: true }],
  ])("a healthy run in %s can be diffed, and shows nothing", async (_how, Exporter, options) => {
    const trace_id = newId();
    const otel = await run(writer(Exporter, options), dialect, trace_id);

    expect(JSON.parse(await service.bytes(trace_id, 2))).toEqual({
      model: "gpt-4o",
      temperature: 0.5,
      tools: TOOLS,
      messages: conversation(ORDER),
    });
    const diff = await service.call("diff_step_contexts", { trace_id, step_a: 1, step_b: 2 });
    expect([diff.added_messages.map((each) => each.message), diff.removed_messages]).toEqual([[answer, followUp], []]);
    const step = await service.call("get_step_context", { trace_id, step_index: 1 });
    expect(step).toMatchObject({ fidelity: "imported", continues_step: 0, tool_calls: [{ comparison: "same" }] });
    expect(step.agent_name).toBe(options.oneByOne ? undefined : "support");
    expect(step.model_call.token_counts).toMatchObject({ prompt_tokens: 100, cache_read_tokens: 40 });
    expect((await service.call("list_traces", { query: otel })).traces).toMatchObject([
      { trace_id, step_count: 3, total_tokens: 321 },
    ]);
    expect(await found(trace_id)).toEqual([]);
  });

  test("real faults are found", async () => {
    const id = newId();
    await run(writer(ProtoExporter), dialect, id, {
      inserted: ORDER.slice(0, 500),
      last: (all) => all.toSpliced(1, 1),
    });
    expect(await found(id)).toEqual(["truncation 1", "dropped_message 2"]);
  });

  test.each([512, 1000])("values cut at %i characters are reported, and raise nothing", async (limit) => {
    const trace_id = newId();
    await run(writer(ProtoExporter, { spanLimits: { attributeValueLengthLimit: limit } }), dialect, trace_id);
    expect(await found(trace_id, { unparsed: "some" })).toEqual([]);
    const step = await service.call("get_step_context", { trace_id, step_index: 2 });
    expect(step.partial).toMatch(/OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT/);
    expect(String(await service.bytes(trace_id, 2))).toContain(opening[1].content);
    expect((await service.call("get_token_accounting", { trace_id })).total_prompt_tokens).toBe(300);
  });
});

test("attributes past the count limit are reported, and are no dropped messages", async () => {
  const trace_id = newId();
  await run(writer(JsonExporter, { spanLimits: { attributeCountLimit: 20 } }), DIALECTS.OpenLLMetry, trace_id);
  expect(await found(trace_id, { unparsed: 2 })).toEqual([]);
  const step = await service.call("get_step_context", { trace_id, step_index: 2 });
  expect(step.partial).toMatch(/dropped \d+ attributes/);
  expect(step.model_call.messages.slice(0, 2)).toEqual(opening);
  expect((await service.call("explain_trace", { trace_id })).not_checked.join()).toMatch(/Not analysed: 2 steps/);
  await expect(service.call("diff_step_contexts", { trace_id, step_a: 0, step_b: 2 })).rejects.toThrow(/only part/);
});

test("a span with no content counts its usage, and the exporter is warned", async () => {
  const trace_id = otelId();
  const body = otlpJson(trace_id, [GEN_AI]);
  const warned = { rejectedSpans: "0", errorMessage: expect.stringMatching(/1 span.*not captured/) };
  expect([await post(body), await post(body)]).toEqual(
    Array.from({ length: 2 }, () => ({ status: 200, partialSuccess: warned })),
  );
  expect((await service.call("get_token_accounting", { trace_id })).total_prompt_tokens).toBe(100);
  expect(await found(trace_id, { unparsed: 1 })).toEqual([]);
});

test.each([false, true])(
  "a wrapper is no second step, but a tool's call is (a span to a post: %s)",
  async (oneByOne) => {
    const spans = writer(ProtoExporter, { oneByOne });
    const [chat] = DIALECTS.OpenLLMetry.model(opening, answer, []);
    const wrapper = spans.open(GEN_AI);
    await spans.write(wrapper, chat);
    const tool = spans.open(DIALECTS.Vercel.tool("c1", "research", {}, "done"), wrapper);
    await spans.write(tool, chat);
    for (const span of [tool, wrapper]) await spans.close(span);
    await spans.done();
    expect(await stepsOf(wrapper.spanContext().traceId)).toHaveLength(2);
  },
);

test.each([false, true])("a session on the root alone never splits a run (a span to a post: %s)", async (oneByOne) => {
  const [session, spans] = [newId(), writer(JsonExporter, { oneByOne })];
  const root = spans.open({ "session.id": session });
  for (const _ of [1, 2]) await spans.write(root, GEN_AI);
  await spans.close(root);
  await spans.done();
  expect(await stepsOf(oneByOne ? root.spanContext().traceId : session)).toHaveLength(2);
});

test("every turn of a conversation is found by its OpenTelemetry trace id", async () => {
  const [session, turns] = [newId(), [otelId(), otelId()]];
  for (const turn of turns)
    await post(otlpJson(turn, [{ ...GEN_AI, "session.id": session }, { spanId: turn.slice(16) }]));
  for (const query of turns)
    expect((await service.call("list_traces", { query })).traces).toMatchObject([{ trace_id: session, step_count: 2 }]);
});

test("errors and cut-off answers become findings", async () => {
  const id = otelId();
  const [chat] = DIALECTS.OpenLLMetry.model(opening, answer, []);
  const failed = (message) => ({ status: { code: 2, message } });
  await post(
    otlpJson(
      id,
      [{ ...chat, "gen_ai.completion.0.finish_reason": "max_tokens" }],
      [{ ...chat, "error.type": "429" }, failed("Slow down")],
      [DIALECTS.Vercel.tool("c1", "lookup", {}, ""), failed("No such order")],
    ),
  );
  expect(await found(id)).toEqual(["budget_overflow 0", "model_error 1", "tool_error 1"]);
});

test("a batch of the size that the docs recommend holds the contexts that they say it does", async () => {
  const page = readFileSync("docs/otlp.md", "utf8");
  const batchSize = Number(/OTEL_BSP_MAX_EXPORT_BATCH_SIZE=(\d+)/.exec(page)[1]);
  const tokens = 200_000;
  // OpenInference writes the messages twice, and JSON is the larger encoding. A token is about four bytes.
  const line = 'The "order" has left the depot.\n';
  const [chat] = DIALECTS.OpenInference.model([user(line.repeat((4 * tokens) / line.length))], answer, TOOLS);
  const id = otelId();
  expect(await post(otlpJson(id, ...Array.from({ length: batchSize }, () => [chat])))).toEqual({ status: 200 });
  expect(await stepsOf(id)).toHaveLength(batchSize);
  expect(page).toContain(`${tokens.toLocaleString("en")} tokens`);
  expect(page).toContain("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY");
});

describe("replies", () => {
  const PROTOBUF = { "content-type": "application/x-protobuf" };
  const readStatus = (tag, status, pbf) => {
    if (tag === 1) status.code = pbf.readVarint();
    else status.message = pbf.readString();
  };
  async function postBytes(body, init = {}, to = service) {
    const response = await to.fetch("/v1/traces", { method: "POST", body, headers: PROTOBUF, ...init });
    const fields = new PbfReader(await response.arrayBuffer()).readFields(readStatus, {});
    return { status: response.status, type: response.headers.get("content-type"), ...fields };
  }

  test("success is empty, and a bad span costs no other", async () => {
    expect(await post(otlpJson(otelId(), [{ "http.method": "GET" }]))).toEqual({ status: 200 });
    expect(await postBytes(new Uint8Array())).toEqual({ status: 200, type: "application/x-protobuf" });
    const id = otelId();
    const reply = await post(otlpJson(id, [GEN_AI], [GEN_AI, { spanId: "not hex" }]));
    expect(reply.partialSuccess).toEqual({ rejectedSpans: "1", errorMessage: expect.stringMatching(/spanId/) });
    expect(await stepsOf(id)).toHaveLength(1);
    expect((await post({ steps: [] })).partialSuccess.errorMessage).toMatch(/no resourceSpans/);
  });

  test("a failure is a Status in the request's encoding", async () => {
    const { key } = await service.newKey("read");
    expect(await post({}, { key: null })).toMatchObject({ status: 401, code: 16 });
    expect(await post({ resourceSpans: 5 })).toMatchObject({
      status: 400,
      code: 3,
      message: expect.stringMatching(/resourceSpans must/),
    });
    expect(await postBytes("", { key })).toEqual({
      status: 403,
      type: "application/x-protobuf",
      code: 7,
      message: expect.stringMatching(/send traces/),
    });
    expect(await postBytes(Uint8Array.of(10, 200, 1, 5))).toMatchObject({ status: 400, code: 3 });
  });

  test("a storage fault can be retried", async () => {
    const faulty = await new Service().start();
    await faulty.setDatabases({ down: ["DB"] });
    const response = await faulty.fetch("/v1/traces", {
      method: "POST",
      body: JSON.stringify(otlpJson(otelId(), [GEN_AI])),
    });
    const seen = [response.status, response.headers.get("retry-after"), (await response.json()).code];
    await faulty.stop();
    expect(seen).toEqual([503, "1", 14]);
  });
});
