// A new trace object uploads only what its trace does not hold, and a key that may only ingest learns nothing by asking.
import { createHash } from "node:crypto";
import { gunzipSync } from "node:zlib";
import { beforeAll, describe, expect, test } from "vitest";
import { cutChunks } from "../../sdk/src/core/chunks.ts";
import { assistant, CHAT_URL, prose, system, user } from "../support/chat.ts";
import { newId, useService } from "../support/service.ts";

const service = useService();
const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");
const idOf = (chunk) => sha256(chunk).slice(0, 16);
const turns = (from, to) =>
  Array.from({ length: to - from }, (_, at) => [
    user(prose(`q${from + at}`, 2500)),
    assistant(prose(`a${from + at}`, 500)),
  ]).flat();
const requestOf = (messages) => JSON.stringify({ model: "gpt-4o", messages });

/** One invocation. It gives the text of its posts by route. `intercept` can answer a post in the service's place. */
async function invoke(id, requests, { intercept, ...options } = {}) {
  const posts = { chunks: [], steps: [] };
  const trace = service.trace({
    id,
    async transport(url, init) {
      const route = url.split("/").at(-1);
      posts[route].push(String(gunzipSync(init.body)));
      return (await intercept?.(route, posts[route].at(-1))) ?? fetch(url, init);
    },
    ...options,
  });
  for (const request of requests) {
    trace.record({ request });
    expect(await trace.flush()).toEqual({ sent: 1, failed: 0 });
  }
  expect(String(await service.bytes(trace.id, "latest"))).toBe(requests.at(-1));
  return { ...posts, uploaded: [...posts.chunks, ...posts.steps].join("").length };
}

test.each([
  ["a growing history", (turn) => [system(prose("rules", 6000)), ...turns(0, 40 + turn)]],
  ["a sliding window", (turn) => [system(prose("rules", 6000)), ...turns(turn, 40 + turn)]],
  ["a changing system prompt", (turn) => [system(`Turn ${turn}. ${prose("rules", 6000)}`), ...turns(0, 40 + turn)]],
  [
    "one growing message",
    (turn) => [
      user(
        turns(0, 40 + turn)
          .map(({ content }) => content)
          .join("é"),
      ),
    ],
  ],
])("with %s, later invocations upload a tenth, and read no stored content", async (_name, messagesAt) => {
  const id = newId();
  const { uploaded: whole } = await invoke(id, [requestOf(messagesAt(0))]);
  let uploaded = 0;
  for (let turn = 1; turn <= 5; turn++) uploaded += (await invoke(id, [requestOf(messagesAt(turn))])).uploaded;
  expect(uploaded / 5).toBeLessThan(whole / 10);

  await service.counts();
  const trace = service.trace({ id });
  trace.record({ request: requestOf(messagesAt(6)) });
  await trace.flush();
  const { invocations, r2ClassB, rowsWritten } = await service.counts();
  expect([invocations, r2ClassB]).toEqual([2, 0]);
  expect(rowsWritten).toBeLessThanOrEqual(5);
});

test("an invocation goes on from the last call of the one before, past a side call", async () => {
  const id = newId();
  const history = [...turns(0, 10)];
  const loop = [1, 2, 3, 4].map((call) => (history.push(user(prose(`result ${call}`, 30_000))), requestOf(history)));
  const first = await invoke(id, [...loop, requestOf([user(prose("title", 9000))])]);
  const second = await invoke(id, [requestOf([...history, user("Thanks")])]);
  expect(second.uploaded).toBeLessThan(first.uploaded / 6);
});

test("the model call does not wait for the question", async () => {
  const { promise: gate, resolve: open } = Promise.withResolvers();
  const transport = async (url, init) => (await gate, fetch(url, init));
  const trace = service.trace({ id: newId(), transport, fetch: async () => new Response("Hi") });
  for (const turn of [9, 10]) {
    const response = await trace.fetch(CHAT_URL, { method: "POST", body: requestOf(turns(0, turn)) });
    expect(await response.text()).toBe("Hi");
  }
  open();
  expect(await trace.flush()).toEqual({ sent: 2, failed: 0 });
});

test("nothing is asked about a small request, or in a trace with no given id", async () => {
  expect((await invoke(newId(), [requestOf(turns(0, 1))])).chunks).toEqual([]);
  expect((await invoke(undefined, [requestOf(turns(0, 9))])).chunks).toEqual([]);
});

const notFound = () => Response.json({ error: { code: "not_found", message: "No such route." } }, { status: 404 });
const rejecting = (code) =>
  Response.json({ accepted: 0, rejected: [{ path: "steps[0]", code, message: code }] }, { status: 422 });
test.each([
  ["has no such route", (route) => (route === "chunks" ? notFound() : undefined)],
  ["does not answer the question", (route) => (route === "chunks" ? new Promise(() => {}) : undefined)],
  ["drops the question", (route) => (route === "chunks" ? Promise.reject(new Error("reset")) : undefined)],
  ["has since lost the chunks", (_route, body) => (body.includes("chunks:") ? rejecting("missing_base") : undefined)],
  [
    "has since been rolled back",
    (_route, body) => (body.includes("chunks:") ? rejecting("invalid_record") : undefined),
  ],
])("if the service %s, the request goes whole and nothing is reported", async (_name, intercept) => {
  const [id, errors] = [newId(), []];
  await invoke(id, [requestOf(turns(0, 9))]);
  const { chunks, steps } = await invoke(id, [requestOf(turns(0, 10))], {
    intercept,
    timeout: 6000,
    onError: (error) => errors.push(error),
  });
  expect([chunks.length, JSON.parse(steps.at(-1)).steps[0].request, errors]).toEqual([1, requestOf(turns(0, 10)), []]);
});

test("invocations that run side by side are all stored exactly", async () => {
  const id = newId();
  await invoke(id, [requestOf(turns(0, 9))]);
  const requests = [10, 11, 12, 13, 14, 15].map((turn) => requestOf([...turns(0, 9), ...turns(turn, turn + 1)]));
  await Promise.all(
    requests.map((request) => {
      const trace = service.trace({ id });
      trace.record({ request });
      return trace.flush();
    }),
  );
  const stored = await Promise.all(requests.map(async (_, at) => String(await service.bytes(id, at + 1))));
  expect(stored.toSorted()).toEqual(requests.toSorted());
});

test("after a wrong delta is mended, no chunk is taken from where it used to be", async () => {
  const trace_id = newId();
  const [first, right, wrong] = [turns(0, 2), turns(2, 4), turns(4, 9)].map(requestOf);
  const request_delta = { base: sha256(first), sha256: sha256(right), size: wrong.length, ops: [wrong] };
  await service.store({
    steps: [
      { trace_id, request: first },
      { trace_id, step_id: "mended", request_delta },
    ],
  });
  await service.store({ steps: [{ trace_id, step_id: "mended", request: right }] });
  const { steps } = await invoke(trace_id, [wrong]);
  expect(JSON.parse(steps[0]).steps[0].request).toBe(wrong);
});

test("a sender that posts every request whole makes a bounded number of R2 reads, and is stored as deltas", async () => {
  const trace_id = newId();
  const noise = (turn) => Array.from({ length: 200 }, (_, at) => sha256(`${turn} ${at}`)).join(" ");
  const history = [];
  const reads = [];
  for (let turn = 0; turn < 24; turn++) {
    history.push(user(noise(turn)));
    await service.counts();
    await service.store({ steps: [{ trace_id, request: requestOf(history) }] });
    reads.push((await service.counts()).r2ClassB);
  }
  expect([Math.max(...reads), reads.at(-1)]).toEqual([8, 0]);
  expect(String(await service.bytes(trace_id, "latest"))).toBe(requestOf(history));
  const stored = await service.db
    .prepare("SELECT stored_bytes FROM traces WHERE trace_id = ?")
    .bind(trace_id)
    .first("stored_bytes");
  expect(stored).toBeLessThan(requestOf(history).length);
});

describe("a key that may only ingest", () => {
  const trace_id = newId();
  const request = Buffer.from(requestOf(turns(0, 6)));
  const chunks = cutChunks(request);
  /** The caller knows the third chunk, and wants the byte after it. */
  const known = chunks[2];
  const withEachByte = (prefix) => Array.from({ length: 256 }, (_, byte) => Buffer.concat([prefix, Buffer.of(byte)]));
  let key;
  const ask = (guesses, id = trace_id, init = { key }) =>
    service.send("POST", "/v1/chunks", { trace_id: id, chunks: guesses.map(idOf) }, init);
  const nothing = { status: 200, held: [] };
  const postDelta = async (base, ops, size) =>
    (
      await service.post(
        { steps: [{ trace_id, request_delta: { base, ops, size, sha256: sha256(newId()) } }] },
        { key },
      )
    ).rejected[0]?.code;

  beforeAll(async () => {
    ({ key } = await service.newKey("ingest"));
    await service.store({ steps: [{ trace_id, request: String(request) }] });
  });

  test("has a whole chunk confirmed, and learns nothing by extending, shortening or shifting its guess", async () => {
    expect(await ask([known])).toMatchObject({ held: [[0, 1]] });
    const start = known.byteOffset - request.byteOffset;
    const slices = Array.from({ length: 300 }, (_, by) => [
      request.subarray(start, start + known.length + by + 1),
      request.subarray(start, start + known.length - by - 1),
      request.subarray(start + by + 1, start + known.length),
      request.subarray(start + known.length - 255 + by, start + known.length + by + 1),
    ])
      .flat()
      .filter((slice) => !chunks.some((chunk) => slice.equals(chunk)));
    expect(await ask([...withEachByte(known), ...slices])).toEqual(nothing);
  });

  test("gets an answer that does not depend on what surrounds the chunk", async () => {
    const other = newId();
    await service.store({
      steps: [{ trace_id: other, request: String(chunks[1]) + String(known) + prose("else", 9000) }],
    });
    expect(await ask([known], other)).toEqual(await ask([known]));
  });

  test("cannot copy a byte past the chunks that it knows", async () => {
    const { base } = await ask([known]);
    expect(await postDelta(base, [[0, known.length + 1]], known.length + 1)).toBe("invalid_delta");
    expect(await postDelta(base.replace(/\.1$/, ".2"), [[known.length, 1]], 1)).toBe("missing_base");
  });

  test("cannot make a chunk of its own text and a stored byte, even with the request's hash", async () => {
    const own = prose("own", 5000);
    const tail = cutChunks(Buffer.from(own)).at(-1);
    expect(await postDelta(sha256(request), [own, [700, 1]], own.length + 1)).toBeUndefined();
    expect(await ask(withEachByte(tail))).toEqual(nothing);
  });

  test("has no short chunk confirmed", async () => {
    const [id, end] = [newId(), Buffer.from("pin 4711")];
    await service.store({ steps: [{ trace_id: id, request: String(Buffer.concat([...chunks.slice(0, 6), end])) }] });
    expect(await ask([chunks[5], end], id)).toMatchObject({ held: [[0, 1]] });
  });

  test("gets the same empty answer from another trace, another project, and an erased trace", async () => {
    const { base } = await ask([known]);
    const [other, erased] = [newId(), newId()];
    await service.store({ steps: [{ trace_id: erased, request: String(request) }] });
    await service.send("DELETE", `/v1/traces/${erased}`);
    const elsewhere = await service.newKey("ingest", "elsewhere");
    const answers = [
      await ask(chunks, other),
      await ask(chunks, erased),
      await ask(chunks, trace_id, { key: elsewhere.key }),
    ];
    expect(answers).toEqual([nothing, nothing, nothing]);
    const request_delta = { base, ops: [[0, 1]], size: 1, sha256: sha256("x") };
    expect((await service.post({ steps: [{ trace_id: other, request_delta }] })).rejected).toMatchObject([
      { code: "missing_base" },
    ]);
    const left = await service.db
      .prepare("SELECT count(chunk_index) AS n FROM traces WHERE erased_at IS NOT NULL")
      .first("n");
    expect(left).toBe(0);
  });

  test("is told what is wrong with a question", async () => {
    const { status, error } = await service.send("POST", "/v1/chunks", { trace_id, chunks: ["abc"] }, { key });
    expect([status, error.message]).toEqual([400, "chunks[0] must be the first 16 hex digits of a chunk's SHA-256."]);
  });
});
