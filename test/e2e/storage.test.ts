import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { assistant, calls, completion, prose, result, system, user } from "../support/chat.ts";
import { newId, useService } from "../support/service.ts";

const service = useService();

/** What D1 and R2 really hold for a trace, read past the service. */
async function stored(traceId) {
  const { id, prefix } = await service.db
    .prepare("SELECT id, prefix FROM traces WHERE trace_id = ?")
    .bind(traceId)
    .first();
  const inD1 = await service.db
    .prepare("SELECT total(length(data)) AS n FROM packs WHERE id / 1048576 = ?")
    .bind(id)
    .first("n");
  const { objects } = await service.bucket.list({ prefix: `default/${id}-${prefix}` });
  return { id, objects, inD1, bytes: inD1 + objects.reduce((sum, object) => sum + object.size, 0) };
}

function* toolLoop(steps, resultLength) {
  const messages = [system(prose("rules", 1000)), user("Work through the files.")];
  for (let step = 0; step < steps; step++) {
    const reply = calls([`c${step}`, "read", { step }]);
    yield { request: JSON.stringify({ model: "gpt-4o", messages }), response: completion(reply) };
    // Random text, so that compression cannot stand in for deduplication.
    messages.push(reply, result(`c${step}`, randomBytes(resultLength).toString("base64").slice(0, resultLength)));
  }
}

test.each(["one trace object", "a new trace object for each step"])(
  "a 50-step loop with %s stores under twice its last context",
  async (how) => {
    const id = newId();
    const loop = [...toolLoop(50, 4000)];
    let trace;
    for (const call of loop) {
      if (!trace || how !== "one trace object") trace = service.trace({ id });
      trace.record(call);
      expect(await trace.flush()).toEqual({ sent: 1, failed: 0 });
    }
    expect((await stored(id)).bytes).toBeLessThan(2 * loop.at(-1).request.length);
    for (const [index, { request }] of loop.entries())
      expect((await service.bytes(id, index)).toString() === request).toBe(true);
  },
);

test("a long run keeps its chains short, and every step rebuilds", async () => {
  const trace = service.trace();
  const loop = [...toolLoop(300, 100)];
  for (const [index, call] of loop.entries()) {
    trace.record(call);
    if (index % 37 === 0) await trace.flush();
  }
  expect((await trace.flush()).failed).toBe(0);
  const { results } = await service.db
    .prepare("SELECT step_id, base FROM steps WHERE trace = ?")
    .bind((await stored(trace.id)).id)
    .all();
  const bases = new Map(results.map((row) => [row.step_id, row.base]));
  const links = (step) => (step === null ? 0 : 1 + links(bases.get(step)));
  expect(Math.max(...[...bases.keys()].map(links))).toBeLessThan(70);
  for (const [index, { request }] of loop.entries())
    expect((await service.bytes(trace.id, index)).toString() === request).toBe(true);
});

test("small content stays in D1, large content goes to R2, and damage there is reported and never served", async () => {
  const [small, large] = [newId(), newId()];
  const step = (trace_id, length) => ({
    trace_id,
    request: { messages: [user(randomBytes(length).toString("hex"))] },
    response: completion(assistant("Hi")),
  });
  await service.store({ steps: [step(small, 100), step(large, 50_000)] });
  expect((await stored(small)).objects).toEqual([]);
  const { objects, inD1 } = await stored(large);
  expect([objects.length, inD1]).toEqual([1, 0]);

  await service.bucket.put(objects[0].key, "something else");
  await expect(service.bytes(large, 0)).rejects.toThrow(/integrity.*R2/);
  await service.store({ steps: [step(large, 50_000)] });
  expect((await service.call("get_trace", { trace_id: large })).steps.map((each) => each.state)).toEqual([
    "no_response",
    "ok",
  ]);
});
