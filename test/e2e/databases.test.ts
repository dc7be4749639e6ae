// A project over several D1 databases.
import { afterEach, describe, expect, test } from "vitest";
import { hashOf, tombstoneOf } from "../../worker/store/homes.ts";
import { assistant, Run, START, user } from "../support/chat.ts";
import { dumpDatabase } from "../support/dump.ts";
import { migrate, newId, sharedDatabases, useService, WITHOUT_STAGED_FAULTS } from "../support/service.ts";

const BINDINGS = sharedDatabases(4);
const FULL = 8e9;
const service = useService({ databases: [...BINDINGS, "OWN"], shared: WITHOUT_STAGED_FAULTS });
const single = useService();
afterEach(() => service.setDatabases({ down: [], downAfter: 0, sizes: {}, hidden: [] }));

const chat = (id, record, at) => new Run(id, at).step([user(`Hello from ${id}`)], assistant("Yes"), record);
const nextStep = (id) => ({ steps: [{ ...chat(id).steps[0], step_id: newId("step") }] });

/** A new id whose home is `home` among four databases. */
function idAt(home) {
  const id = newId();
  return hashOf(id) % 4 === home ? id : idAt(home);
}

/** The bindings of the databases that have a trace with this id. */
async function holders(id) {
  const found = [];
  for (const binding of [...BINDINGS, "OWN"]) {
    const db = await service.mf.getD1Database(binding);
    if (await db.prepare("SELECT 1 FROM traces WHERE trace_id = ?").bind(id).first()) found.push(binding);
  }
  return found;
}

const newProject = () => service.newKey("admin", newId("project"));
const stepsOf = async (id, key) => (await service.json(`/v1/traces/${id}`, { key })).step_count;

describe("questions about the project", () => {
  const runs = Array.from({ length: 60 }, (_, n) =>
    chat(
      `run-${n}`,
      { agent_name: `agent-${n % 3}`, metadata: { customer: `c_${n % 7}` }, status: n % 5 === 0 ? 400 : 200 },
      START + 60_000 * n,
    ),
  );

  test("have the answers that one database gives", async () => {
    for (const each of [service, single]) await each.store({ steps: runs.flatMap((run) => run.steps) });
    expect(new Set((await Promise.all(runs.slice(0, 20).map((run) => holders(run.id)))).flat())).toEqual(
      new Set(BINDINGS),
    );
    const questions = [
      ["list_traces", { limit: 7 }],
      ["list_traces", { has_anomalies: true, limit: 5 }],
      ["list_traces", { agent_name: "agent-1", metadata: { customer: "c_2" } }],
      ["list_traces", { query: "un-1", limit: 4 }],
      ["list_traces", { id_prefix: "run-2", until: "2026-12-01T09:25:00Z", limit: 3 }],
      ["list_traces", { agent_name: "nobody" }],
      ["get_fleet_health", {}],
      ["search_context", { query: "from run-3" }],
    ];
    const answer = async (each, [tool, args]) =>
      (await each.pages(tool, args)).map(({ next_cursor: _cursor, ...page }) => page);
    for (const question of questions) expect(await answer(service, question)).toEqual(await answer(single, question));
    expect((await service.call("get_trace", { trace_id: "latest" })).trace_id).toBe("run-59");
    expect((await service.json("/v1/usage")).projects[0]).toMatchObject({
      traces: 60,
      steps: 60,
      databases: { length: 4 },
    });
  });

  test("page through traces of the same instant once each", async () => {
    const { key } = await newProject();
    const ids = Array.from({ length: 150 }, (_, n) => `tie-${n}`);
    await service.store({ steps: ids.flatMap((id) => chat(id).steps) }, { key });
    const listed = [];
    for (let cursor = ""; cursor !== null;) {
      const page = await service.json(`/v1/traces?limit=45&cursor=${cursor}`, { key });
      listed.push(...page.traces.map((trace) => trace.trace_id));
      cursor = page.next_cursor;
    }
    expect(listed).toHaveLength(ids.length);
    expect(new Set(listed)).toEqual(new Set(ids));
  });

  test("say which database they leave out, on every surface", async () => {
    await service.setDatabases({ down: ["SHARED_DB_3"] });
    const missing = {
      unreachable_databases: ["SHARED_DB_3"],
      notes: expect.arrayContaining([expect.stringContaining("SHARED_DB_3")]),
    };
    const { traces, ...listing } = await service.call("list_traces", { limit: 100, has_anomalies: false });
    expect(listing).toMatchObject(missing);
    const expected = runs.filter(({ id }, n) => hashOf(id) % 4 !== 2 && n % 5 !== 0).map(({ id }) => id);
    expect(traces.map((trace) => trace.trace_id)).toEqual(expected.toReversed());
    expect(await service.call("get_fleet_health")).toMatchObject(missing);
    expect(await service.call("search_context", { query: "absent" })).toMatchObject(missing);
    expect((await service.json("/v1/usage")).projects[0].unreachable_databases).toEqual(["SHARED_DB_3"]);
    await expect(service.call("get_trace", { trace_id: "latest" })).rejects.toThrow(/SHARED_DB_3/);
  });
});

test.each(["/v1/traces?", "/v1/traces?has_anomalies=false&", "/v1/agents?", "/v1/search?query=Hello&"])(
  "%s leaves out a database that fails at any point of the answer, and says so",
  async (path) => {
    const { key } = await newProject();
    for (let downAfter = 0; ; downAfter++) {
      const [lost, served] = [idAt(2), idAt(3)];
      await service.store({ steps: [lost, served].flatMap((id) => chat(id).steps) }, { key });
      await service.setDatabases({ down: ["SHARED_DB_3"], downAfter });
      const answer = await service.json(`${path}max_bytes=100000`, { key });
      const count = (answer.traces ?? answer.matches)?.length ?? answer.trace_count;
      await service.setDatabases({ down: [] });
      if (count === 2 && !answer.unreachable_databases) return expect(downAfter).toBeGreaterThan(2);
      expect([downAfter, answer.status, answer.unreachable_databases, count]).toEqual([
        downAfter,
        200,
        ["SHARED_DB_3"],
        1,
      ]);
      for (const id of [lost, served]) await service.json(`/v1/traces/${id}`, { key, method: "DELETE" });
    }
  },
);

test("a trace whose home is down gets 503 and is made nowhere else, while the others are served", async () => {
  const { key } = await newProject();
  const [blocked, served] = [idAt(2), idAt(3)];
  await service.store(chat(newId()).batch, { key });
  await service.setDatabases({ down: ["SHARED_DB_3"] });
  expect((await service.post(chat(blocked).batch, { key })).status).toBe(503);
  expect((await service.json(`/v1/traces/${blocked}`, { key })).status).toBe(503);
  expect((await service.json(`/v1/traces/${blocked}`, { key, method: "DELETE" })).status).toBe(503);
  expect(await holders(blocked)).toEqual([]);
  await service.store(chat(served).batch, { key });
  expect(await stepsOf(served, key)).toBe(1);
});

test("when databases are added, a trace stays where it is, and an erased id stays erased", async () => {
  const { key } = await newProject();
  const [kept, erased, added] = [idAt(3), idAt(3), idAt(3)];
  await service.setDatabases({ hidden: BINDINGS.slice(2) });
  for (const id of [kept, erased]) await service.store(chat(id).batch, { key });
  await service.json(`/v1/traces/${erased}`, { key, method: "DELETE" });

  await service.setDatabases({ hidden: [] });
  await service.store(nextStep(kept), { key });
  await service.store(chat(added).batch, { key });
  expect((await service.post(nextStep(erased), { key })).rejected).toMatchObject([{ code: "erased" }]);
  expect(await Promise.all([kept, erased, added].map(holders))).toEqual([["SHARED_DB_2"], [], ["SHARED_DB_4"]]);
  expect(await stepsOf(kept, key)).toBe(2);

  // The Worker's earlier version still runs. It serves what it can find, and makes nothing in the wrong place.
  await service.setDatabases({ hidden: BINDINGS.slice(2) });
  await service.store(nextStep(kept), { key });
  expect((await service.post(nextStep(added), { key })).status).toBe(503);
  expect((await service.json("/v1/traces", { key })).unreachable_databases).toEqual(BINDINGS.slice(2));
});

test.each([1, 2, 3, 4, 5])(
  "a trace is not split by a post that overtakes its first, before call %i",
  async (before) => {
    const { key, project } = await newProject();
    const id = idAt(3);
    // The first post knows of two databases. The one that overtakes it is sent past the hiding, and knows of four.
    await service.setDatabases({ hidden: BINDINGS.slice(2) });
    await service.store(chat(newId()).batch, { key });
    const calls = [{ path: "/v1/steps", method: "POST", body: JSON.stringify(nextStep(id)) }];
    const first = await service.post(chat(id).batch, {
      key,
      headers: { interruption: JSON.stringify({ before, calls }) },
    });
    await service.setDatabases({ hidden: [] });
    if (first.status === 503) await service.store(chat(id).batch, { key });
    expect(await service.db.prepare("SELECT spread FROM projects WHERE name = ?").bind(project).first("spread")).toBe(
      "[1,2,4]",
    );
    expect(await holders(id)).toHaveLength(1);
    expect(await stepsOf(id, key)).toBe(2);
  },
);

test("a database that is 80% full takes no new traces, and goes on with its own", async () => {
  const { key } = await newProject();
  const [old, fresh] = [idAt(1), idAt(1)];
  await service.store(chat(old).batch, { key });
  await service.setDatabases({ sizes: { SHARED_DB_2: FULL } });
  await Promise.all([chat(fresh).batch, nextStep(fresh), nextStep(old)].map((batch) => service.store(batch, { key })));
  expect((await service.json("/v1/usage", { key })).projects[0].warnings).toEqual([
    expect.stringContaining("SHARED_DB_2 is 80% full"),
  ]);

  await service.setDatabases({ sizes: {} });
  await service.store(nextStep(fresh), { key });
  expect(await holders(old)).toEqual(["SHARED_DB_2"]);
  expect(await holders(fresh)).toEqual([expect.not.stringMatching("SHARED_DB_2")]);
  expect([await stepsOf(old, key), await stepsOf(fresh, key)]).toEqual([2, 3]);
  await service.json(`/v1/traces/${fresh}`, { key, method: "DELETE" });
  expect((await service.post(nextStep(fresh), { key })).rejected).toMatchObject([{ code: "erased" }]);
  expect(await dumpDatabase(await service.mf.getD1Database("SHARED_DB_2"))).not.toContain(fresh);
});

test("a post whose trace is forwarded meanwhile to a database that it does not know is told to try again", async () => {
  const { key, project } = await newProject();
  const id = idAt(1);
  await service.setDatabases({ hidden: BINDINGS.slice(2) });
  await service.store(chat(newId()).batch, { key });
  // This is what a later request leaves, once it has taken in four databases and found the trace's home full.
  const home = await service.mf.getD1Database("SHARED_DB_2");
  await home.prepare("INSERT INTO forwards VALUES (?, ?, 3)").bind(project, tombstoneOf(id)).run();
  expect((await service.post(chat(id).batch, { key })).status).toBe(503);
  await service.setDatabases({ hidden: [] });
  await service.store(chat(id).batch, { key });
  expect(await holders(id)).toEqual(["SHARED_DB_4"]);
});

test("a project is deleted while one of its databases is down, and the cron trigger finishes", async () => {
  const { key, project } = await newProject();
  const [late, prompt] = [idAt(1), idAt(2)];
  await service.store({ steps: [late, prompt].flatMap((id) => chat(id).steps) }, { key });
  await service.setDatabases({ down: ["SHARED_DB_2"] });
  const reply = await service.json(`/v1/projects/${project}?erase=true`, { method: "DELETE" });
  expect([reply.deleted, reply.complete, await holders(prompt)]).toEqual([true, false, []]);
  await service.setDatabases({ down: [] });
  await service.cron();
  expect(await holders(late)).toEqual([]);
});

test("retention and deleting a project reach every database", async () => {
  const { key, project } = await newProject();
  const ids = [0, 1, 2, 3].map((home) => idAt(home));
  const storeAll = () => service.store({ steps: ids.flatMap((id) => chat(id).steps) }, { key });
  await storeAll();
  await service.send("PATCH", `/v1/projects/${project}`, { retention_days: 1 });
  await service.cron(2 * 86_400_000);
  expect((await Promise.all(ids.map(holders))).flat()).toEqual([]);

  await storeAll();
  expect(await service.json(`/v1/projects/${project}?erase=true`, { method: "DELETE" })).toMatchObject({
    complete: true,
  });
  await service.cron(2 * 3_600_000);
  for (const binding of BINDINGS)
    expect(await dumpDatabase(await service.mf.getD1Database(binding))).not.toContain(project);
});

test("a project that names its own database stays there", async () => {
  await service.send("POST", "/v1/projects", { name: "own", database: "OWN" });
  const { key } = await service.newKey("admin", "own");
  const id = idAt(2);
  await service.store(chat(id).batch, { key });
  expect(await holders(id)).toEqual(["OWN"]);

  await service.setDatabases({ down: ["OWN"] });
  const { projects } = await service.json("/v1/usage");
  expect(projects.filter(({ error }) => error)).toEqual([{ name: "own", error: expect.stringContaining("OWN") }]);
});

describe("with a database that is bound and not migrated", () => {
  const early = useService({ databases: sharedDatabases(2), migrated: ["DB"] });

  test("traces go to the others, and usage says why", async () => {
    await early.store(chat(idAt(1)).batch);
    expect((await early.json("/v1/usage")).projects[0]).toMatchObject({
      databases: { length: 1 },
      warnings: [expect.stringMatching(/SHARED_DB_2: .*migrations/)],
    });
    await migrate(await early.mf.getD1Database("SHARED_DB_2"));
    expect((await early.json("/v1/usage")).projects[0]).toMatchObject({
      traces: 1,
      databases: { length: 2 },
      warnings: [],
    });
  });
});
