// Analysis that nobody asks for. The messages are delivered by hand here; serve.test.ts waits for a real one.
import { beforeEach, expect, test } from "vitest";
import { assistant, prose, Run, user } from "../support/chat.ts";
import { config, newId, useService, WITH_QUEUE } from "../support/service.ts";

// With no consumer, what the Worker sends is counted and goes nowhere.
const service = useService({ queueProducers: WITH_QUEUE.queueProducers });
const withoutQueue = useService();
let project;
let key;

beforeEach(async () => {
  ({ project, key } = await service.newKey("admin", newId("project")));
});

const chat = (record) => new Run(newId()).step([user("Hi")], assistant("Yes"), record);
const storeAll = (runs) => service.store({ steps: runs.flatMap((run) => run.steps) }, { key });
const usage = async (of = service, init = { key }) => (await of.json("/v1/usage", init)).projects[0];
const letTimePass = () => service.db.prepare("UPDATE chores SET due_at = 0 WHERE attempts < 3").run();
const nudge = (more) => service.deliver({ project, database: 0, ...more });
const messagesSent = async () => (await service.counts()).messages;

test("wrangler.toml consumes the queue that it sends to", () => {
  expect(config.queues.consumers[0].queue).toBe(config.queues.producers[0].queue);
});

test("a burst of posts sends one nudge, and is analysed once it has settled", async () => {
  await messagesSent();
  const run = chat();
  for (const step_id of ["a", "b", "c"]) await service.store({ steps: [{ ...run.steps[0], step_id }] }, { key });
  expect(await messagesSent()).toBe(1);
  await nudge();
  expect((await usage()).waiting_traces).toBe(1);
  await letTimePass();
  expect(await nudge()).toMatchObject({ outcome: "ok", explicitAcks: { length: 1 } });
  expect((await usage()).waiting_traces).toBe(0);
  expect(await messagesSent()).toBe(0);
});

test("a message that is repeated, malformed or about nothing does no harm", async () => {
  await storeAll([chat(), chat()]);
  await letTimePass();
  const answers = await Promise.all([
    nudge(),
    nudge(),
    nudge({ database: 9 }),
    nudge({ project: "gone" }),
    service.deliver("?"),
  ]);
  expect(answers.map(({ explicitAcks }) => explicitAcks.length)).toEqual([1, 1, 1, 1, 1]);
  expect((await usage()).waiting_traces).toBe(0);
});

test("the cron trigger nudges again, and does the work itself where there is no queue", async () => {
  await storeAll([chat()]);
  await messagesSent();
  await service.cron();
  expect(await messagesSent()).toBeGreaterThan(0);
  expect((await usage()).waiting_traces).toBe(1);

  await withoutQueue.store(chat().batch);
  await withoutQueue.cron();
  expect((await usage(withoutQueue, {})).waiting_traces).toBe(0);
});

test("a trace that keeps failing is set aside and reported, and holds up no other", async () => {
  const [bad, good] = [chat(), chat()];
  await storeAll([bad, good]);
  const id = await service.db.prepare("SELECT id FROM traces WHERE trace_id = ?").bind(bad.id).first("id");
  await service.db.exec(
    `CREATE TRIGGER fault BEFORE INSERT ON analysis WHEN NEW.id >> 20 = ${id} BEGIN SELECT RAISE(ABORT, 'No'); END`,
  );
  for (let round = 0; round < 3; round++) {
    await letTimePass();
    await nudge();
  }
  await service.db.exec("DROP TRIGGER fault");
  expect(await usage()).toMatchObject({ waiting_traces: 0, set_aside_traces: 1, set_aside_ids: [bad.id] });
  const listing = await service.json("/v1/traces?has_anomalies=false", { key });
  expect(listing).toMatchObject({ set_aside_traces: 1, traces: [{ trace_id: good.id }] });
  expect(listing.analysis).toBeUndefined();

  // Asking about the trace itself tries it again.
  await service.json(`/v1/traces/${bad.id}`, { key });
  expect((await usage()).set_aside_traces).toBe(0);
});

test("a query analyses the traces that it asks about, and no others", async () => {
  await storeAll([
    chat({ agent_name: "asked", status: 400 }),
    chat({ agent_name: "other" }),
    chat({ agent_name: "other" }),
  ]);
  const listing = await service.json("/v1/traces?has_anomalies=true&agent_name=asked", { key });
  expect([listing.traces.length, listing.analysis, listing.waiting_traces]).toEqual([1, undefined, undefined]);
  expect((await usage()).waiting_traces).toBe(2);
});

test("with a frozen clock, work on many blocks ends, is saved, and lets a newer trace through", async () => {
  const history = Array.from({ length: 10_000 }, (_, n) => (n % 2 ? assistant : user)(`m${n}`));
  const id = newId();
  for (let step = 0; step < 48; step++) {
    const request = JSON.stringify({ model: "gpt-4o", messages: [...history, user(prose(step))] });
    await service.store({ steps: [{ trace_id: id, url: chat().steps[0].url, request }] }, { key });
  }
  const newer = chat();
  await storeAll([newer]);
  await letTimePass();
  await messagesSent();
  await nudge();
  const rows = await service.db
    .prepare("SELECT saves, changed_from FROM traces WHERE project = ? ORDER BY id")
    .bind(project)
    .all();
  expect(rows.results[0].saves).toBeGreaterThan(1);
  expect(rows.results.map(({ changed_from: changed }) => changed === null)).toEqual([false, true]);
  expect(await messagesSent()).toBe(1);
});
