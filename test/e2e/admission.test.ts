// Admission by memory, through every way in. The isolate is filled by a post of 10 MB whose body is still on its way.
import { request } from "node:http";
import { gzipSync } from "node:zlib";
import { afterEach, expect, test, vi } from "vitest";
import { assistant, prose, Run, user } from "../support/chat.ts";
import { newId, OWNER_KEY, useService } from "../support/service.ts";
import { signIn } from "../support/viewer.ts";

const MB = 2 ** 20;
const service = useService();
const text = prose("large", 2 * MB);
const largeRun = () => new Run(newId()).step([user(text)], assistant("Done"));
const smallRun = () => new Run(newId()).step([user("Hi")], assistant("Yes"));
const emptyPost = (size) => '{"steps":[]}'.padStart(size);

const post = (path, body, init) => service.fetch(path, { method: "POST", body, ...init });

/** Ends the post that fills the isolate. */
let makeRoom = async () => {};
afterEach(() => makeRoom());

async function fillIsolate() {
  const headers = { authorization: `Bearer ${OWNER_KEY}`, "content-length": 10 * MB };
  const upload = request(`${service.url}/v1/steps`, { method: "POST", headers });
  const answer = new Promise((resolve) => upload.on("response", (response) => resolve(response.resume().statusCode)));
  upload.write(" ".repeat(MB));
  makeRoom = async () => {
    makeRoom = async () => {};
    upload.end(emptyPost(9 * MB));
    expect(await answer).toBe(200);
  };
  // A small post goes first. A large probe could overtake the upload, which would then be the one that is refused.
  await service.store(smallRun().batch);
  await vi.waitUntil(async () => (await post("/v1/steps", emptyPost(2 * MB))).status === 503, { timeout: 20_000 });
}

async function expectRefusal(response) {
  expect(response.status).toBe(503);
  expect(Number(response.headers.get("retry-after"))).toBeGreaterThanOrEqual(2);
  expect(await response.text()).toContain("no memory free");
}

test("a large body is refused however it is sent, and a small one passes", async () => {
  const run = largeRun();
  const body = JSON.stringify(run.batch);
  const gzipped = { headers: { "content-encoding": "gzip" } };
  await fillIsolate();
  for (const path of ["/v1/steps", "/v1/import", "/v1/traces", "/mcp"]) await expectRefusal(await post(path, body));
  await expectRefusal(await post("/v1/steps", gzipSync(body), gzipped));
  // The size at the end of gzip data is that of its last part alone.
  await expectRefusal(await post("/v1/steps", Buffer.concat([gzipSync(body), gzipSync(" ")]), gzipped));
  await expectRefusal(await post("/v1/steps", new Blob([body]).stream(), { duplex: "half" }));
  expect((await service.json(`/v1/traces/${run.id}`)).status).toBe(404);
  await service.store(smallRun().batch);

  await makeRoom();
  await service.store(run.batch);
});

test("reading a large step is refused on every surface, and reading a small one is not", async () => {
  const [large, small] = [largeRun(), smallRun()];
  await service.store({ steps: [...large.steps, ...small.steps] });
  const headers = { cookie: await signIn(service) };
  const paths = ["explanation", "steps/0", "steps/0/request", "export", "export?format=html"];
  await fillIsolate();
  for (const path of paths) {
    await expectRefusal(await service.fetch(`/v1/traces/${large.id}/${path}`));
    expect((await service.fetch(`/v1/traces/${small.id}/${path}`)).status).toBe(200);
  }
  await expectRefusal(await service.fetch(`/projects/default/traces/${large.id}/steps/s0`, { headers }));
  await expect(service.call("explain_trace", { trace_id: large.id })).rejects.toThrow(
    /^unavailable: .* no memory free .* Try again in \d+ seconds\.$/,
  );

  await makeRoom();
  // None of these may leave a reservation behind, or the post after them would be refused.
  await service.checkParsed(large.id);
  await (await service.mcp).readResource({ uri: `trace://${large.id}/step/0` });
  for (const path of paths) expect((await service.fetch(`/v1/traces/${large.id}/${path}`)).status).toBe(200);
  expect((await post("/v1/steps", emptyPost(10 * MB))).status).toBe(200);
});

test("a trace that is refused room waits, and is never set aside for it", async () => {
  const { key, project } = await service.newKey("admin", newId("project"));
  await service.store({ steps: [...largeRun().steps, ...smallRun().steps] }, { key });
  const usage = async () => (await service.json("/v1/usage", { key })).projects[0];
  const letTimePass = () => service.db.prepare("UPDATE chores SET due_at = 0 WHERE attempts < 3").run();
  await fillIsolate();
  for (let round = 0; round < 4; round++) {
    await letTimePass();
    await (round % 2 ? service.cron() : service.deliver({ project, database: 0 }));
  }
  const attempts = service.db.prepare("SELECT attempts FROM chores WHERE project = ? AND task = 'analyse'");
  expect((await attempts.bind(project).all()).results).toEqual([{ attempts: 0 }]);
  expect(await service.json("/v1/traces", { key })).toMatchObject({
    status: 200,
    waiting_traces: 1,
    traces: { length: 2 },
  });
  expect(await service.json("/v1/agents", { key })).toMatchObject({ status: 200, waiting_traces: 1 });

  await makeRoom();
  await letTimePass();
  await service.cron();
  expect((await usage()).waiting_traces).toBe(0);
});

test("large traces that look small enough to go side by side are all analysed in one turn", async () => {
  const { key } = await service.newKey("admin", newId("project"));
  for (let count = 0; count < 4; count++) {
    await service.store(new Run(newId()).step([user("Hi")], assistant("word ".repeat(1.6 * MB))).batch, { key });
  }
  await service.cron();
  expect((await service.json("/v1/usage", { key })).projects[0].waiting_traces).toBe(0);
});
