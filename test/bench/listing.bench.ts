import { expect, test } from "vitest";
import { filtersFor, rowsReadPerRow, storeMany } from "../support/many-traces.ts";
import { report, timed } from "../support/measure.ts";
import { useService } from "../support/service.ts";

const service = useService();
const TRACES = 100_000;

test("list_traces among 100,000 traces", async () => {
  await storeMany(service, TRACES);
  let runs = 0;
  const waiting = () => service.db.prepare("SELECT 1 FROM chores LIMIT 1").first();
  const time = await timed(async () => {
    for (; await waiting(); runs++) await service.cron();
  });
  while ((await service.call("list_traces", { has_anomalies: true })).analysis);
  const rows = [];
  for (const [name, filter] of Object.entries(filtersFor(TRACES)))
    rows.push([name, await rowsReadPerRow(service, filter), 10]);
  const harder = {
    "a common value and a rare agent together": { metadata: { plan: "pro" }, agent_name: "rare" },
    "query, part of an id": { query: "un-9999" },
  };
  for (const [name, filter] of Object.entries(harder)) rows.push([name, await rowsReadPerRow(service, filter)]);
  report("Rows read for each row listed", rows);
  report("Analysing them", [
    ["traces in one cron run", TRACES / runs],
    ["ms a trace", time / TRACES],
  ]);
  expect((await service.json("/v1/usage")).projects[0].traces).toBe(TRACES);
});
