// Small posts that ask for much memory or work.
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { sha256 } from "../../worker/text.ts";
import { newId, useService } from "../support/service.ts";

const service = useService();
const MB = 2 ** 20;

/** Ingest does not check a delta's hash, so `name` and `base` can stand for requests that are never built here. */
const delta = (trace_id, name, base, ops) => ({
  trace_id,
  request_delta: {
    base: sha256(base),
    sha256: sha256(name),
    size: ops.reduce((sum, op) => sum + (typeof op === "string" ? op.length : op[1]), 0),
    ops,
  },
});
const times = (count, make) => Array.from({ length: count }, (_, at) => make(at));
const codesOf = ({ rejected }) => [...new Set(rejected.map((each) => each.code))];

test.each(["/v1/steps", "/v1/import", "/v1/traces"])("%s refuses a body that inflates to 4 GB", async (path) => {
  const member = gzipSync(Buffer.alloc(16 * MB, " "));
  const body = Buffer.concat(times(256, () => member));
  const response = await service.fetch(path, { method: "POST", body, headers: { "content-encoding": "gzip" } });
  expect([response.status, await response.text()]).toEqual([413, expect.stringContaining("10 MB")]);
});

test("deltas that are each stored whole stop at 32 MB a post, and the next post goes on", async () => {
  const [id, base] = [newId(), "x".repeat(5 * MB)];
  await service.store({ steps: [{ trace_id: id, request: base }] });
  const part = delta(id, "part", base, [[0, MB]]);
  const steps = times(2000, () => part);
  const reply = await service.post({ steps });
  expect([reply.accepted, codesOf(reply)]).toEqual([32, ["missing_base"]]);
  await service.store({ steps: steps.slice(32, 40) });
});

/** A chain of 63 deltas on `first`, so that the next is flattened. */
const chain = (id, first, ops) => [
  { trace_id: id, request: first },
  ...times(63, (at) => delta(id, `link ${at + 1}`, at === 0 ? first : `link ${at}`, ops(at))),
];

test("deltas that are each flattened into 32 MB are refused, and the post's other records are stored", async () => {
  const id = newId();
  const links = chain(id, "first", (at) => (at === 0 ? ["y".repeat(MB)] : [[0, MB]]));
  const bombs = times(1900, (at) =>
    delta(
      id,
      `bomb ${at}`,
      "link 63",
      times(32, () => [0, MB]),
    ),
  );
  const reply = await service.post({ steps: [...links, ...bombs, { trace_id: id, request: "y".repeat(MB) }] });
  expect([reply.accepted, codesOf(reply)]).toEqual([64 + 1 + 1, ["missing_base"]]);
});

test("deltas that take much work and little room are refused too", async () => {
  const id = newId();
  // Each link copies its first 2,000 bytes one by one, so flattening follows 126,000 pieces to find one range.
  const links = chain(id, "z".repeat(MB), () => [...times(2000, (at) => [at, 1]), [2000, MB - 2000]]);
  const padded = times(1900, (at) => delta(id, `slow ${at}`, "link 63", [[0, MB]]));
  const reply = await service.post({ steps: [...links, ...padded] });
  expect(codesOf(reply)).toEqual(["missing_base"]);
  expect(reply.accepted).toBeLessThan(200);
});

test("a post that would have to read back the bases of many traces stays within its queries", async () => {
  const [ids, base] = [times(1050, () => newId()), "x".repeat(66_000)];
  for (let at = 0; at < ids.length; at += 150)
    await service.store({ steps: ids.slice(at, at + 150).map((trace_id) => ({ trace_id, request: base })) });
  const reply = await service.post({ steps: ids.map((id) => delta(id, "x", base, [[0, 1]])) });
  expect([reply.status, codesOf(reply)]).toEqual([200, ["missing_base"]]);
});

test("long base64 with a fault at its end is refused", async () => {
  const request_base64 = `${" ".repeat(9 * MB)}!`;
  expect(codesOf(await service.post({ steps: [{ trace_id: newId(), request_base64 }] }))).toEqual(["invalid_record"]);
});

test("a list of millions of wrong items is refused at the first", async () => {
  const [trace_id, wrong] = [newId(), times(4e6, () => 0)];
  const { request_delta } = delta(trace_id, "a", "b", []);
  const replies = [
    await service.post({ steps: [{ trace_id, request_delta: { ...request_delta, ops: wrong } }] }),
    await service.post({ tags: [{ trace_id, label: "a", texts: wrong }] }),
    await service.send("POST", "/v1/import", { schema_version: "1.0", trace_id, steps: wrong }),
    await service.send("POST", "/v1/snapshots/diff", { ignore_paths: wrong.slice(2e6) }),
  ];
  for (const reply of replies) {
    const { message } = reply.error ?? reply.rejected[0];
    expect([message.includes("[0]"), message.includes("[1]")], message).toEqual([true, false]);
  }
});

test.each(["/v1/steps", "/v1/import", "/v1/traces"])(
  "%s refuses JSON that would take 700 MB to parse",
  async (path) => {
    const response = await service.fetch(path, { method: "POST", body: "[".repeat(9 * MB) });
    expect([response.status, await response.text()]).toEqual([413, expect.stringContaining("objects and arrays")]);
  },
);

test("a request of such JSON is stored and not analysed, and brackets in its text do not count", async () => {
  const [trace_id, brackets] = [newId(), "[".repeat(2 * MB)];
  const inText = JSON.stringify({ messages: [{ role: "user", content: `\\"${brackets}\\` }, { content: brackets }] });
  await service.store({ steps: [brackets, inText].map((request) => ({ trace_id, request })) });
  const { steps } = await service.call("get_trace", { trace_id });
  expect(steps.map((step) => step.not_analysed)).toEqual([expect.stringContaining("objects and arrays"), undefined]);
});

test("files of countless empty spans, items or lines are refused before each is given room", async () => {
  const spans = { resourceSpans: [{ scopeSpans: times(2, () => ({ spans: times(50_001, () => ({})) })) }] };
  const bodies = [JSON.stringify(spans), JSON.stringify(times(1e6, () => 0)), "0\n".repeat(4 * MB)];
  for (const body of bodies) expect((await service.json("/v1/import", { method: "POST", body })).status).toBe(413);
});

test("countless blank lines are passed over, and still count in a line's number", async () => {
  const body = `{}${"\n".repeat(9 * MB)}oops`;
  expect(await service.json("/v1/import", { method: "POST", body })).toMatchObject({
    status: 400,
    error: { message: expect.stringContaining(`Line ${9 * MB + 1} is not valid JSON`) },
  });
});
