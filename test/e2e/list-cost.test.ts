import { expect, test } from "vitest";
import { filtersFor, rowsReadPerRow, storeMany } from "../support/many-traces.ts";
import { useService } from "../support/service.ts";

const service = useService();
const TRACES = 2000;

test("a listing reads at most 10 rows for each that it returns", async () => {
  await storeMany(service, TRACES);
  await service.counts();
  while ((await service.call("list_traces", { has_anomalies: true })).analysis);
  expect((await service.counts()).queries, "small traces share the queries of their analysis").toBeLessThan(TRACES / 4);
  const ratios = {};
  for (const [name, filter] of Object.entries(filtersFor(TRACES))) ratios[name] = await rowsReadPerRow(service, filter);
  expect(await rowsReadPerRow(service, { metadata: { plan: "free" }, has_anomalies: true })).toBeLessThanOrEqual(10);
  expect(Object.entries(ratios).filter(([, ratio]) => ratio > 10)).toEqual([]);
});
