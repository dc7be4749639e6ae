import { expect, onTestFinished, test } from "vitest";
import { dumpBucket, dumpDatabase } from "../support/dump.ts";
import { seeds } from "../support/random.ts";
import { readerOf } from "../support/readings.ts";
import { simulateOutages } from "../support/sdk-simulation.ts";
import { Service, sharedDatabases, WITH_QUEUE, WITHOUT_STAGED_FAULTS } from "../support/service.ts";
import { Simulation } from "../support/simulation.ts";
import { UnreliableQueue } from "../support/unreliable-queue.ts";

const [HOUR, DAY] = [3_600_000, 86_400_000];
const BINDINGS = sharedDatabases(4);
/** The project begins with two databases. These are bound when this share of the run is over. */
const ADDED = BINDINGS.slice(2);
const GROWS_AT = 0.4;
/** The second database is nearly full throughout. Among two databases, it is the home of those with home 1 or 3 of four. */
const SIZES = { SHARED_DB_2: 8.5e9 };
const FATES = [
  ["kept", 85, { ahead: 66, home: 2 }],
  ["kept", 10, { home: 3 }],
  ["erased", 6, { home: 3 }],
  ["expired", 8],
  // These begin as the databases are added, so that posts which know of two race with posts which know of four.
  ["kept", 3, { home: 2, from: GROWS_AT - 0.01 }],
  ["erased", 3, { home: 1, from: GROWS_AT }],
  ["kept", 3, { home: 1, from: 0.7 }],
  ["kept", 3, { home: 3, from: 0.7 }],
];

async function startService(options) {
  const service = await new Service().start({ shared: WITHOUT_STAGED_FAULTS, ...options });
  onTestFinished(() => service.stop());
  return service;
}

/** The first column of a query's first row, from each database. */
const fromEach = (databases, sql, ...values) =>
  Promise.all(
    databases.map(
      async (db) =>
        (
          await db
            .prepare(sql)
            .bind(...values)
            .raw()
        )[0][0],
    ),
  );

async function age(databases, { id }) {
  const sql = "UPDATE traces SET received_at = received_at - ?1, updated_at = updated_at - ?1 WHERE trace_id = ?2";
  for (const db of databases)
    await db
      .prepare(sql)
      .bind(8 * DAY, id)
      .run();
}

test.each(seeds(1))(
  "nothing is lost, doubled or split while storage and the queue fail, with seed %i",
  async (seed) => {
    const service = await startService({
      databases: [...BINDINGS, "SINGLE"],
      queueProducers: WITH_QUEUE.queueProducers,
    });
    const databases = await Promise.all(BINDINGS.map((binding) => service.mf.getD1Database(binding)));
    const read = await readerOf(service);
    const queue = new UnreliableQueue(service, databases, seed);
    await service.send("PATCH", "/v1/projects/default", { retention_days: 7 });

    let faults = 0;
    async function stage(state) {
      const counts = await service.setDatabases(state);
      faults += counts.faults;
    }
    const event = (at, action) => [at, () => action().then(() => true)];
    /** A fault that lasts for one listing, and for whatever the other clients do meanwhile. */
    const briefly = (at, name, bindings) =>
      event(at, async () => {
        await stage({ [name]: bindings });
        await read("/v1/traces");
        await stage({ [name]: [] });
      });
    const events = [
      event(GROWS_AT, () => stage({ hidden: [] })),
      // The Worker's earlier version, which lacks the new bindings, still answers some requests.
      briefly(0.55, "hidden", ADDED),
      briefly(0.25, "down", ["SHARED_DB_2"]),
      briefly(0.8, "down", ["SHARED_DB_4"]),
      ...Array.from({ length: 10 }, (_, n) => event((n + 1) / 11, () => queue.deliverSome())),
    ];
    // The trigger's clock is set so that the orphans' hour of grace covers only the posts that are still running.
    const upkeep = (trace) => async () => {
      if (trace.fate === "expired") await age(databases, trace);
      await service.cron(HOUR - 1000 - (Date.now() - simulation.busySince));
      return true;
    };
    const chores = (trace) => (trace.from === 0 ? [upkeep(trace), upkeep(trace)] : []);
    const simulation = new Simulation(service, read, seed, FATES, { chores, events });
    const { kept, erased, expired } = Object.groupBy(simulation.traces, (trace) => trace.fate);

    await stage({ hidden: ADDED, sizes: SIZES, holdsMessages: true, rate: 0.1, seed });
    await simulation.run().finally(() => stage({ rate: 0 }));
    expect(faults).toBeGreaterThan(10);
    expect(Object.values(queue.fates)).not.toContain(0);

    await service.cron(2 * HOUR);
    for (const trace of [...expired, ...erased]) simulation.resend(trace);
    await simulation.run();
    // One run of the trigger makes up for the lost messages, with no query.
    await service.cron();
    await queue.drain();
    const unanalysed = "SELECT count(*) FROM traces WHERE erased_at IS NULL AND changed_from IS NOT NULL";
    expect(await fromEach(databases, unanalysed)).toEqual([0, 0, 0, 0]);

    const alive = [...kept, ...expired];
    const holders = [];
    for (const trace of alive) {
      const rows = await fromEach(databases, "SELECT count(*) FROM traces WHERE trace_id = ?", trace.id);
      expect(rows.filter(Boolean), trace.id).toEqual([1]);
      holders.push(BINDINGS[rows.indexOf(1)]);
      await simulation.expectStored(trace);
    }
    expect([holders[0], holders[kept.length - 1]]).toEqual(["DB", "SHARED_DB_4"]);
    expect(holders).not.toContain("SHARED_DB_2");
    await service.send("POST", "/v1/projects", { name: "clean", database: "SINGLE" });
    await simulation.expectAsClean(...alive);

    for (const trace of expired) await age(databases, trace);
    await service.cron(2 * HOUR);
    await service.cron(2 * HOUR);
    const dumps = [(await Promise.all(databases.map(dumpDatabase))).join(), await dumpBucket(service.bucket)];
    const holding = ({ id }) => dumps.map((dump) => dump.includes(id));
    expect([...erased, ...expired].flatMap(holding)).not.toContain(true);
    expect(holding(kept[0])).toEqual([true, true]);
    const named = await fromEach(databases, "SELECT count(object) FROM packs");
    expect((await service.bucket.list()).objects).toHaveLength(named.reduce((sum, count) => sum + count));
    expect(await service.db.prepare("SELECT max(depth) AS n FROM steps").first("n")).toBeGreaterThan(64);
  },
);

test.each(seeds(1))("the SDK loses nothing in outages of a minute while storage fails, with seed %i", async (seed) => {
  const service = await startService();
  await service.setFaults(0.1, seed);
  const { conversations, outages, errors } = await simulateOutages(service, seed).finally(() => service.setFaults(0));
  expect(errors.filter((message) => !message.includes("records are kept"))).toEqual([]);
  for (const { id, requests } of conversations) {
    expect((await service.call("get_trace", { trace_id: id })).step_count).toBe(requests.length);
    for (const [index, request] of requests.entries()) expect(String(await service.bytes(id, index))).toBe(request);
  }
  expect(outages.filter(({ posts }) => posts === 0)).toEqual([]);
});
