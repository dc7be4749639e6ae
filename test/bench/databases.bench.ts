import { expect, test } from "vitest";
import { analyseAll, filtersFor, mostRowsFromOneDatabase, storeMany } from "../support/many-traces.ts";
import { report, scaled } from "../support/measure.ts";
import { sharedDatabases, useService } from "../support/service.ts";

const DATABASES = 32;
/** `storeMany` posts 2,000 at a time. */
const TRACES = 2000 * scaled(20);
const service = useService({ databases: sharedDatabases(DATABASES) });

test(`list_traces over ${DATABASES} databases`, async () => {
  await storeMany(service, TRACES);
  await analyseAll(service);
  const rows = [];
  for (const [name, filter] of Object.entries(filtersFor(TRACES)))
    rows.push([name, await mostRowsFromOneDatabase(service, filter), 4 * 20]);
  await service.counts();
  await service.call("list_traces");
  rows.push(["queries for a page with no filter, in all", (await service.counts()).queries]);
  report(`Most rows read from one of ${DATABASES} databases for a page of 20, among ${TRACES} traces`, rows);
  expect((await service.json("/v1/usage")).projects[0]).toMatchObject({
    traces: TRACES,
    waiting_traces: 0,
    databases: { length: DATABASES },
  });
});
