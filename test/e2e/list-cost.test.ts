import { expect, test } from "vitest";
import { analyseAll, filtersFor, mostRowsFromOneDatabase, rowsReadPerRow, storeMany } from "../support/many-traces.ts";
import { sharedDatabases, useService } from "../support/service.ts";

const service = useService();
const spread = useService({ databases: sharedDatabases(4) });
const TRACES = 2000;

test("a listing reads at most 10 rows for each that it returns", async () => {
  await storeMany(service, TRACES);
  await service.counts();
  await analyseAll(service);
  expect((await service.counts()).queries, "small traces share the queries of their analysis").toBeLessThan(TRACES / 4);
  const ratios = {};
  for (const [name, filter] of Object.entries(filtersFor(TRACES))) ratios[name] = await rowsReadPerRow(service, filter);
  expect(await rowsReadPerRow(service, { metadata: { plan: "free" }, has_anomalies: true })).toBeLessThanOrEqual(10);
  expect(Object.entries(ratios).filter(([, ratio]) => ratio > 10)).toEqual([]);
});

test("a page of 20 reads at most four pages of rows from each of several databases", async () => {
  await storeMany(spread, TRACES);
  // Listing by findings would first analyse them all, which the benchmark `databases` does.
  const filters = Object.entries(filtersFor(TRACES)).filter(([name]) => !name.startsWith("has_anomalies"));
  for (const [name, filter] of filters) {
    // The first time, the traces on the pages are analysed.
    await mostRowsFromOneDatabase(spread, filter);
    expect(await mostRowsFromOneDatabase(spread, filter), name).toBeLessThanOrEqual(4 * 20);
  }
});
