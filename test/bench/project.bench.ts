import { expect, test } from "vitest";
import { copyOriginals, PERIOD_MS, QUESTIONS, storeOriginals } from "../support/busy-project.ts";
import { processClock } from "../support/cpu.ts";
import { median, report, timed } from "../support/measure.ts";
import { Service, sharedDatabases } from "../support/service.ts";
import { DAY_MS } from "../support/week.ts";

const ORIGINALS = 400;
const TRACES = 100_000;
const ROUNDS = 3;

test.each([1, 8])("questions about 100,000 traces on %i databases", async (count) => {
  const databases = sharedDatabases(count);
  const service = await new Service().start({ databases });
  const cpu = processClock();
  try {
    await storeOriginals(service, Math.floor(Date.now() / DAY_MS) * DAY_MS - PERIOD_MS, ORIGINALS);
    await copyOriginals(service, databases, { last: TRACES / ORIGINALS - 1 });
    const { groups } = await service.call("get_project_stats", { group_by: "version", since: "30d" });
    expect(groups.reduce((sum, { traces }) => sum + traces, 0)).toBe(TRACES);

    const rows = [];
    for (const [tool, args] of QUESTIONS) {
      const [times, cpuTimes] = [[], []];
      await service.counts();
      for (let round = 0; round < ROUNDS; round++) {
        const before = cpu();
        times.push(await timed(() => service.call(tool, { ...args, since: "30d" })));
        cpuTimes.push(cpu() - before);
      }
      const rowsRead = Math.round((await service.counts()).rowsRead / ROUNDS);
      const name = `${tool} ${JSON.stringify(args)}, ${rowsRead} rows read, ${Math.round(median(cpuTimes))} ms of CPU`;
      rows.push([name, median(times), 1000]);
    }
    report(`Milliseconds for each answer, on ${count} databases`, rows);
  } finally {
    await service.stop();
  }
});
