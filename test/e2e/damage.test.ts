import { beforeAll, expect, onTestFinished, test } from "vitest";
import { assistant, calls, prose, result, Run, user } from "../support/chat.ts";
import { pathReadings, readerOf, toolReadings } from "../support/readings.ts";
import { newId, useService } from "../support/service.ts";

const service = useService();
let read;
beforeAll(async () => {
  read = await readerOf(service);
});

/** Two steps and a tool result that was cut between them. Each is in an object of its own. */
async function plant() {
  const [ask, call] = [user(prose("task", 12_000)), calls(["c", "read", {}])];
  const run = new Run(newId())
    .step([ask], call)
    .tool("read", {}, prose("result", 12_000))
    .step([ask, call, result("c", prose("result", 300))], assistant(prose("reply", 12_000)));
  const objects = [];
  for (const batch of [{ steps: [run.steps[0]] }, { tool_calls: run.tool_calls }, { steps: [run.steps[1]] }]) {
    const before = (await service.bucket.list()).objects.map(({ key }) => key);
    await service.store(batch);
    const { key } = (await service.bucket.list()).objects.find((object) => !before.includes(object.key));
    objects.push({ key, bytes: Buffer.from(await (await service.bucket.get(key)).arrayBuffer()) });
  }
  onTestFinished(() => service.send("DELETE", `/v1/traces/${run.id}`));
  return { id: run.id, objects };
}

const DAMAGE = {
  missing: ({ key }) => service.bucket.delete(key),
  "cut short": ({ key, bytes }) => service.bucket.put(key, bytes.subarray(0, -1)),
  "changed in one bit": ({ key, bytes }) => service.bucket.put(key, bytes.with(99, bytes[99] ^ 1)),
  "replaced by a sound one": ({ key }, other) => service.bucket.put(key, other.bytes),
};

/** What each way of reading step 1 gives: its text, or "integrity". */
async function everyAnswer(id) {
  const answers = {};
  for (const path of pathReadings(id, 1)) {
    const { status, text } = await read(path);
    const isRefused = status === 500 && text.includes("Restore the store");
    answers[path.replaceAll(id, "ID")] = isRefused ? "integrity" : text;
  }
  for (const [name, args] of toolReadings(id, 1)) {
    const { text } = (await service.result(name, args)).content[0];
    answers[JSON.stringify([name, args]).replaceAll(id, "ID")] = text.startsWith("integrity:") ? "integrity" : text;
  }
  return answers;
}

test.each([0, 1, 2])("with object %i damaged, every reading is refused or is as it was", async (which) => {
  const { id, objects } = await plant();
  const sound = await everyAnswer(id);
  expect(Object.values(sound)).not.toContain("integrity");
  await DAMAGE["changed in one bit"](objects[which]);
  const damaged = await everyAnswer(id);
  const refused = Object.keys(damaged).filter((way) => damaged[way] === "integrity");
  expect(Object.keys(damaged).filter((way) => !refused.includes(way) && damaged[way] !== sound[way])).toEqual([]);
  expect(refused).toEqual(
    expect.arrayContaining([
      ...(which === 1 ? [] : ["/v1/traces/ID/steps/1/request"]),
      "/v1/traces/ID/export",
      "/v1/traces/ID/export?format=html",
      "/projects/default/traces/ID/steps/1",
      '["get_step_context",{"trace_id":"ID","step_index":1,"view":"messages"}]',
    ]),
  );
  const resource = (await service.connect()).readResource({ uri: `trace://${id}/step/1` });
  await expect(resource).rejects.toThrow(/Restore the store/);
});

test.each(Object.keys(DAMAGE))("an object that is %s is never served, and is again once restored", async (kind) => {
  const { id, objects } = await plant();
  const sound = await service.bytes(id, 1, "response");
  await DAMAGE[kind](objects[2], objects[0]);
  await expect(service.bytes(id, 1, "response")).rejects.toThrow(/integrity/);
  await service.bucket.put(objects[2].key, objects[2].bytes);
  expect((await service.bytes(id, 1, "response")).equals(sound)).toBe(true);
});

test.each([0, 1, 2])("a trace that was analysed without object %i is analysed again once it is back", async (which) => {
  const { id, objects } = await plant();
  const verdict = async () => [
    (await service.call("find_context_anomalies", { trace_id: id })).anomalies.map((finding) => finding.type),
    (await service.call("list_traces", { query: id })).traces[0].has_anomalies,
  ];
  await DAMAGE.missing(objects[which]);
  const without = await verdict();
  await service.counts();
  expect([await verdict(), (await service.counts()).rowsWritten]).toEqual([without, 0]);
  await service.bucket.put(objects[which].key, objects[which].bytes);
  expect([without, await verdict()]).toEqual([
    [[], false],
    [["truncation"], true],
  ]);
});

test("a search of the project goes on past a damaged trace, and says so", async () => {
  const [broken, sound] = [await plant(), await plant()];
  await DAMAGE.missing(broken.objects[0]);
  expect(await service.call("search_context", { query: prose("task", 50).slice(0, 40) })).toMatchObject({
    matches: [{ trace_id: sound.id }],
    damaged_traces: [broken.id],
  });
});
