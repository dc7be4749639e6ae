import { createHash } from "node:crypto";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { assistant, calls, completion, result, Run, user } from "../support/chat.ts";
import { newId, useService } from "../support/service.ts";

const service = useService();
const sha256 = (text) => createHash("sha256").update(text).digest("hex");
const request = JSON.stringify({ model: "m", messages: [user("Hello there, model")] });
const send = (body, headers) => service.json("/v1/steps", { method: "POST", body, headers });

test("two fields make a step, gzipped or not, and a byte order mark does no harm", async () => {
  const trace_id = newId();
  const body = JSON.stringify({ steps: [{ trace_id, request }] });
  for (const reply of [
    await send(body),
    await send(gzipSync(body), { "content-encoding": "GZIP" }),
    await send(`\uFEFF${body}\r\n`),
  ]) {
    expect(reply).toEqual({ status: 200, accepted: 1, rejected: [] });
  }
  expect((await service.bytes(trace_id, 2)).toString()).toBe(request);
});

test("a bad record is named and does not cost the others; all bad is 422", async () => {
  const trace_id = newId();
  const bad = [{ trace_id }, { trace_id: "latest", request }, { trace_id, request, started_at: "01/02/2026" }, 7];
  const reply = await service.post({ steps: [...bad, { trace_id, request }], tool_calls: [{ trace_id }] });
  expect(reply).toMatchObject({ status: 200, accepted: 1 });
  expect(reply.rejected.map(({ path, message }) => `${path} ${message}`)).toEqual([
    expect.stringMatching(/^steps\[0\] request is required/),
    expect.stringMatching(/^steps\[1\] trace_id must be 1 to 200/),
    expect.stringMatching(/^steps\[2\] started_at .*year first/),
    expect.stringMatching(/^steps\[3\] The record must be/),
    expect.stringMatching(/^tool_calls\[0\] tool_name is required/),
  ]);
  expect(await service.post({ steps: bad })).toMatchObject({ status: 422, accepted: 0 });
});

test("a step is completed once, never replaced, and refuses another request", async () => {
  const step = { trace_id: newId(), step_id: "a", request };
  const answer = (text) => JSON.stringify(completion(assistant(text)));
  const state = async () =>
    (await service.call("get_trace", { trace_id: step.trace_id })).steps.map((each) => [each.state, each.reply]);
  await service.store({ steps: [step] });
  expect(await state()).toEqual([["no_response", undefined]]);
  for (const more of [{ response: answer("first") }, { response: answer("second") }, {}])
    await service.store({ steps: [{ ...step, ...more }] });
  expect(await state()).toEqual([["ok", "first"]]);
  expect((await service.post({ steps: [{ ...step, request: "{}" }] })).rejected).toMatchObject([{ code: "conflict" }]);
});

test("a delta is checked for its base, bounds and length, and its hash when read", async () => {
  const trace_id = newId();
  await service.store({ steps: [{ trace_id, request }] });
  const wanted = `${request} `;
  const delta = { base: sha256(request), sha256: sha256(wanted), size: wanted.length, ops: [[0, request.length], " "] };
  const variants = [
    { base: sha256("other") },
    { ops: [[1, request.length], " "] },
    { size: 5 },
    {},
    { sha256: sha256("wrong") },
  ];
  const reply = await service.post({
    steps: variants.map((change) => ({ trace_id, request_delta: { ...delta, ...change } })),
  });
  expect(reply.rejected.map((each) => each.code)).toEqual(["missing_base", "invalid_delta", "invalid_delta"]);
  expect((await service.bytes(trace_id, 1)).toString()).toBe(wanted);
  await expect(service.bytes(trace_id, 2)).rejects.toThrow(/integrity.*SHA-256/);
  expect((await service.call("get_trace", { trace_id })).steps.map((step) => step.not_analysed)).toEqual([
    undefined,
    undefined,
    expect.stringContaining("checks"),
  ]);

  const elsewhere = await service.post({ steps: [{ trace_id: newId(), request_delta: delta }] });
  expect(elsewhere.rejected).toMatchObject([{ code: "missing_base" }]);
});

test("a post past 10 MB or 2,000 records is refused whole", async () => {
  const trace_id = newId();
  const large = JSON.stringify({ steps: [{ trace_id, request: "x".repeat(10 * 2 ** 20) }] });
  const replies = [
    await send(gzipSync(large), { "content-encoding": "gzip" }),
    await service.post({ steps: Array.from({ length: 2001 }, () => ({ trace_id, request })) }),
  ];
  expect(replies).toMatchObject(
    [0, 1].map(() => ({ status: 413, error: { code: "too_large", message: expect.stringContaining("Split") } })),
  );
  expect((await service.json(`/v1/traces/${trace_id}`)).status).toBe(404);
});

test("requests that deltas build past 12 MB are readable but not analysed, and past 32 MB are kept as size and hash", async () => {
  const trace_id = newId();
  const base = "x".repeat(2 ** 20);
  const times = (n) => ({
    trace_id,
    request_delta: {
      base: sha256(base),
      sha256: sha256(base.repeat(n)),
      size: n * base.length,
      ops: Array.from({ length: n }, () => [0, base.length]),
    },
  });
  await service.store({ steps: [{ trace_id, request: base }, times(13), times(33)] });
  expect(sha256(await service.bytes(trace_id, 1))).toBe(sha256(base.repeat(13)));
  expect((await service.call("get_trace", { trace_id })).steps[1].not_analysed).toContain("12 MB");
  expect(await service.call("get_step_context", { trace_id, step_index: 2 })).toMatchObject({
    request_omitted: { size: 33 * 2 ** 20, sha256: sha256(base.repeat(33)), reason: "larger than 32 MB" },
  });
});

test("a trace takes 10,000 steps and rejects the next, and its analysis goes on from call to call", async () => {
  const trace_id = newId();
  for (let post = 0; post < 5; post++)
    await service.store({ steps: Array.from({ length: 2000 }, () => ({ trace_id, request })) });
  expect((await service.post({ steps: [{ trace_id, request }] })).rejected).toMatchObject([{ code: "trace_full" }]);
  let answer;
  do answer = await service.call("get_trace", { trace_id, from_step: 9999 });
  while (answer.analysis === "pending");
  expect(answer.steps).toMatchObject([{ step_index: 9999, relation: "retry" }]);
});

test("bodies that are not JSON, not text, or nested too deep are stored and readable raw", async () => {
  const trace_id = newId();
  const bodies = [
    Buffer.from("not json"),
    Buffer.from([0xff, 0xfe, 0, 1, 2]),
    Buffer.from(`{"messages":${"[".repeat(300)}${"]".repeat(300)}}`),
    Buffer.alloc(0),
  ];
  await service.store({ steps: bodies.map((body) => ({ trace_id, request_base64: body.toString("base64") })) });
  for (const [step_index, body] of bodies.entries()) {
    expect(await service.bytes(trace_id, step_index)).toEqual(body);
    const { text, encoding } = await service.call("get_step_context", { trace_id, step_index, view: "raw" });
    expect(Buffer.from(text, encoding)).toEqual(body);
  }
  expect((await service.call("find_context_anomalies", { trace_id })).notes).toEqual([
    expect.stringContaining("Not analysed: 4 steps"),
    expect.stringContaining("No response"),
  ]);
});

test("NUL and a lone surrogate come back exactly, and do not touch their neighbours", async () => {
  const odd = "a\u0000b\ud83d";
  const [ask, call] = [user("Read the file"), calls(["c1", "read", {}])];
  const run = new Run(newId())
    .step([ask], call)
    .tool("read", {}, odd)
    .step([ask, call, result("c1", odd)], assistant("Odd."));
  run.step([ask, call, result("c1", odd), assistant("Odd."), user("Thanks")], assistant("Bye"), {
    metadata: { [odd]: odd },
  });
  await service.store(run.batch);
  const trace_id = run.id;
  for (const [step_index, step] of run.steps.entries()) {
    expect((await service.call("get_step_context", { trace_id, step_index, view: "raw" })).text).toBe(step.request);
  }
  expect((await service.call("get_step_context", { trace_id, step_index: 1 })).tool_calls).toMatchObject([
    { result_as_returned: odd, result_as_inserted: odd, comparison: "same" },
  ]);
  const diff = (step_a, step_b) => service.call("diff_step_contexts", { trace_id, step_a, step_b });
  expect((await diff(0, 1)).added_messages.at(-1).message.content).toBe(odd);
  expect((await diff(1, 2)).counts).toMatchObject({ added: 2, changed: 0, unchanged: 3 });
  expect((await service.call("get_trace", { trace_id })).metadata).toEqual({ [odd]: odd });
});

test.each(["a/b c?d#e", "100%", "%2F", "会話 👋", "x".repeat(200)])(
  "the id %s works in routes, tools and resources",
  async (id) => {
    await service.store({ steps: [{ trace_id: id, step_id: id, request }] });
    expect((await service.bytes(id, encodeURIComponent(id))).toString()).toBe(request);
    expect(await service.call("get_step_context", { trace_id: id, step_id: id })).toMatchObject({
      trace_id: id,
      step_id: id,
    });
    const { contents } = await (await service.mcp).readResource({ uri: `trace://${encodeURIComponent(id)}/step/0` });
    expect(JSON.parse(contents[0].text).trace_id).toBe(id);
  },
);

test("exact bytes come as an attachment that no browser renders", async () => {
  const trace_id = newId();
  await service.store({
    steps: [{ trace_id, request, response: "<script>alert(1)</script>", content_type: "text/html" }],
  });
  expect(Object.fromEntries((await service.fetch(`/v1/traces/${trace_id}/steps/0/response`)).headers)).toMatchObject({
    "content-type": "application/octet-stream",
    "content-disposition": expect.stringMatching(/^attachment/),
    "x-content-type-options": "nosniff",
  });
});

test("an unknown major schema version is refused by name, and a later minor is taken", async () => {
  const steps = [{ trace_id: newId(), request }];
  expect(await service.post({ schema_version: "2.0", steps })).toMatchObject({
    status: 400,
    error: { message: expect.stringContaining('"2.0"') },
  });
  expect(await service.post({ schema_version: "1.7", steps })).toMatchObject({ status: 200 });
});
