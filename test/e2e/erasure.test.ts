import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { assistant, calls, result, Run, user } from "../support/chat.ts";
import { dumpBucket, dumpDatabase } from "../support/dump.ts";
import { newId, useService } from "../support/service.ts";

const service = useService();
const [HOUR, DAY] = [3_600_000, 86_400_000];
const shared = randomBytes(20_000).toString("hex");
const inProject = (project) => ({ headers: { "ctxtrail-project": project } });

/** A trace with its id, the marker, in every kind of place. Its first post goes to R2 and the others to D1. */
async function plant(id, init) {
  const [ask, call] = [user(`${id} ${shared}`), calls(["c", id, { id }])];
  const run = new Run(id)
    .step([ask], call, { agent_name: id, metadata: { [id]: id }, step_id: id })
    .tool(id, { id }, `${id} and more text`);
  run.step([ask, call, result("c", id)], assistant(id));
  for (const batch of [{ steps: [run.steps[0]] }, run.batch, { tags: [{ trace_id: id, label: id, texts: [id] }] }])
    await service.store(batch, init);
  await service.json(`/v1/traces/${id}/anomalies`, init);
  return run;
}

const holds = async (marker) => [
  (await dumpDatabase(service.db)).includes(marker),
  (await dumpBucket(service.bucket)).includes(marker),
];
const erase = (id) => service.send("DELETE", `/v1/traces/${id}`);

test("an erased trace is in no row and no object, and others still rebuild exactly", async () => {
  const [before, gone, after] = [await plant(newId()), await plant(newId()), await plant(newId())];
  expect(await holds(gone.id)).toEqual([true, true]);
  expect(await erase(gone.id)).toEqual({
    status: 200,
    trace_id: gone.id,
    project: "default",
    erased: true,
    complete: true,
  });
  expect(await holds(gone.id)).toEqual([false, false]);
  for (const run of [before, after]) {
    for (const [index, step] of run.steps.entries())
      expect((await service.bytes(run.id, index)).toString() === step.request).toBe(true);
  }
  expect([
    (await service.json(`/v1/traces/${gone.id}`)).status,
    (await erase(gone.id)).status,
    (await erase("latest")).status,
  ]).toEqual([404, 200, 404]);

  const late = await service.post(gone.batch);
  expect([late.status, new Set(late.rejected.map((each) => each.code))]).toEqual([422, new Set(["erased"])]);
  await service.cron(400 * DAY);
  expect([(await service.post(gone.batch)).status, await holds(gone.id)]).toEqual([422, [false, false]]);
});

test("a trace that is erased while it is being ingested and analysed stays gone", async () => {
  for (let moment = 0; moment < 8; moment++) {
    const trace_id = newId();
    const post = () =>
      service.post({
        steps: [
          {
            trace_id,
            request: { messages: [user(trace_id + randomBytes(9000).toString("hex"))] },
            metadata: { trace_id },
          },
        ],
      });
    await post();
    const work = Array.from({ length: 8 }, (_, at) =>
      at === moment ? erase(trace_id) : at % 3 ? post() : service.json(`/v1/traces/${trace_id}`),
    );
    expect((await Promise.all(work)).filter((reply) => reply.status >= 500)).toEqual([]);
    expect(await holds(trace_id)).toEqual([false, false]);
  }
});

test("a trace of many rows is erased in chunks", async () => {
  const trace_id = newId();
  for (const _ of [0, 1])
    await service.store({
      steps: Array.from({ length: 1300 }, (_step, at) => ({ trace_id, step_id: newId(trace_id + at), request: "{}" })),
    });
  expect(await erase(trace_id)).toMatchObject({ complete: true });
  expect(await holds(trace_id)).toEqual([false, false]);
});

test("retention erases what is older than the project's period, and frees the ids", async () => {
  await service.send("POST", "/v1/projects", { name: "brief", retention_days: 7 });
  const brief = inProject("brief");
  const [kept, expiring] = [await plant(newId()), await plant(newId(), brief)];
  await service.store({ steps: Array.from({ length: 400 }, () => ({ trace_id: newId(), request: "{}" })) }, brief);
  const left = async () =>
    (await service.json("/v1/usage")).projects.find((project) => project.name === "brief").traces;

  await service.cron(6 * DAY);
  expect(await left()).toBe(401);
  await service.cron(8 * DAY);
  expect([await left(), await holds(expiring.id), await holds(kept.id)]).toEqual([0, [false, false], [true, true]]);
  expect(await service.post(expiring.batch, brief)).toMatchObject({ status: 200, rejected: [] });

  await service.send("PATCH", "/v1/projects/brief", { retention_days: null });
  await service.cron(400 * DAY);
  expect(await left()).toBe(1);
});

test("objects that no row names are collected after an hour, unless they are another database's", async () => {
  const run = await plant(newId());
  const [{ key }] = (await service.bucket.list({ prefix: "default/" })).objects;
  const strays = [
    key.replace(/[^/]+$/, "never-committed"),
    key.replace(/\/\d+-/, "/99999-"),
    key.replace(/(\/\d+)-\w+/, "$1-0000beef"),
    "default/notes.txt",
  ];
  for (const name of strays) await service.bucket.put(name, "stray");
  const present = () => Promise.all(strays.map(async (name) => (await service.bucket.head(name)) !== null));

  await service.cron(HOUR / 2);
  expect(await present()).toEqual([true, true, true, true]);
  await service.cron(2 * HOUR);
  expect(await present()).toEqual([false, false, true, true]);
  expect((await service.bytes(run.id, 1)).toString() === run.steps[1].request).toBe(true);
});

test("deleting a project takes a confirmation, and then its keys, members and traces", async () => {
  const { key } = await service.newKey("admin", "doomed");
  const run = await plant(newId(), { key });
  expect(await service.send("DELETE", "/v1/projects/doomed")).toMatchObject({
    status: 409,
    error: { message: expect.stringContaining("erase=true") },
  });
  expect(await service.send("DELETE", "/v1/projects/doomed?erase=true")).toMatchObject({
    deleted: true,
    complete: true,
  });
  expect([await holds(run.id), (await service.json("/v1/traces", { key })).status]).toEqual([[false, false], 401]);
});

test("an upload that outlasts its project is erased before the name is free again", async () => {
  const { key } = await service.newKey("admin", "fleeting");
  const trace_id = newId();
  const { readable, writable } = new TransformStream();
  const writer = writable.getWriter();
  const posted = service.json("/v1/steps", { key, method: "POST", body: readable, duplex: "half" });
  await writer.write(Buffer.from("{"));
  await service.json("/v1/usage", { key });
  await service.send("DELETE", "/v1/projects/fleeting");
  await writer.write(Buffer.from(`"steps": [{"trace_id": "${trace_id}", "request": "{}"}]}`));
  await Promise.all([writer.close(), posted]);

  await service.cron();
  expect((await service.send("POST", "/v1/projects", { name: "fleeting" })).status).toBe(409);
  await service.cron(2 * HOUR);
  expect([await holds(trace_id), await holds("fleeting")]).toEqual([
    [false, false],
    [false, false],
  ]);
});

test("the owner erases in the project that is named, and in none if the name is misspelt", async () => {
  await service.send("POST", "/v1/projects", { name: "named" });
  const id = newId();
  await Promise.all([plant(id), plant(id, inProject("named"))]);
  expect((await service.send("DELETE", `/v1/traces/${id}?projct=named`)).status).toBe(400);
  expect(await service.send("DELETE", `/v1/traces/${id}?project=Named`)).toMatchObject({ project: "named" });
  const status = async (query) => (await service.json(`/v1/traces/${id}${query}`)).status;
  expect([await status(""), await status("?project=named")]).toEqual([200, 404]);
});
