import { beforeAll, expect, test } from "vitest";
import { dumpBucket, dumpDatabase } from "../support/dump.ts";
import { seeds } from "../support/random.ts";
import { readerOf } from "../support/readings.ts";
import { simulateOutages } from "../support/sdk-simulation.ts";
import { useService } from "../support/service.ts";
import { Simulation } from "../support/simulation.ts";

const service = useService({
  shared: {
    handleStructuredLogs: ({ message }) =>
      /connection lost|10001|for the moment/.test(message) || console.error(message),
  },
});
const [HOUR, DAY] = [3_600_000, 86_400_000];
const FATES = [
  ["kept", 85, 62],
  ["kept", 20],
  ["erased", 10],
  ["expired", 10],
];

let read;
beforeAll(async () => {
  read = await readerOf(service);
  await service.send("PATCH", "/v1/projects/default", { retention_days: 7 });
});

const age = ({ id }) =>
  service.db
    .prepare("UPDATE traces SET received_at = received_at - ?1, updated_at = updated_at - ?1 WHERE trace_id = ?2")
    .bind(8 * DAY, id)
    .run();

test.each(seeds(1))("nothing acknowledged is lost or doubled while storage fails, with seed %i", async (seed) => {
  // The trigger's clock is set so that the orphans' hour of grace covers only the posts that are still running.
  const upkeep = (trace) => async () => {
    if (trace.fate === "expired") await age(trace);
    await service.cron(HOUR - 1000 - (Date.now() - simulation.busySince));
    return true;
  };
  const simulation = new Simulation(service, read, seed, FATES, (trace) => [upkeep(trace), upkeep(trace)]);
  const { kept, erased, expired } = Object.groupBy(simulation.traces, (trace) => trace.fate);

  await service.setFaults(0.15, seed);
  let faults;
  await simulation.run().finally(async () => ({ faults } = await service.setFaults(0)));
  expect(faults).toBeGreaterThan(10);

  await service.cron(2 * HOUR);
  for (const trace of expired) simulation.resend(trace);
  await simulation.run();
  for (const trace of [...kept, ...expired]) {
    await simulation.expectStored(trace);
    await simulation.expectAsClean(trace);
  }

  for (const trace of expired) await age(trace);
  await service.cron(2 * HOUR);
  await service.cron(2 * HOUR);
  const dumps = [await dumpDatabase(service.db), await dumpBucket(service.bucket)];
  const holding = ({ id }) => dumps.map((dump) => dump.includes(id));
  expect([...erased, ...expired].flatMap(holding)).not.toContain(true);
  expect(holding(kept[0])).toEqual([true, true]);
  const named = await service.db.prepare("SELECT count(object) AS n FROM packs").first("n");
  expect((await service.bucket.list()).objects).toHaveLength(named);
  expect(await service.db.prepare("SELECT max(depth) AS n FROM steps").first("n")).toBeGreaterThan(64);
  for (const { id } of kept) await service.send("DELETE", `/v1/traces/${id}`);
});

test.each(seeds(1))("the SDK loses nothing in outages of a minute while storage fails, with seed %i", async (seed) => {
  await service.setFaults(0.1, seed);
  const { conversations, outages, errors } = await simulateOutages(service, seed).finally(() => service.setFaults(0));
  expect(errors.filter((message) => !message.includes("records are kept"))).toEqual([]);
  for (const { id, requests } of conversations) {
    expect((await service.call("get_trace", { trace_id: id })).step_count).toBe(requests.length);
    for (const [index, request] of requests.entries()) expect(String(await service.bytes(id, index))).toBe(request);
    await service.send("DELETE", `/v1/traces/${id}`);
  }
  expect(outages.filter(({ posts }) => posts === 0)).toEqual([]);
});
