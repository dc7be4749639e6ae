import { expect, test } from "vitest";
import { copyOriginals, PERIOD_MS, QUESTIONS, storeOriginals } from "../support/busy-project.ts";
import { sharedDatabases, useService } from "../support/service.ts";
import { DAY_MS } from "../support/week.ts";

const DATABASES = sharedDatabases(2);
const service = useService({ databases: DATABASES });
const START = Math.floor(Date.now() / DAY_MS) * DAY_MS - 3 * PERIOD_MS;
const PERIOD = { since: new Date(START).toISOString(), until: new Date(START + PERIOD_MS).toISOString() };

async function rowsRead() {
  const rows = new Map();
  for (const [tool, args] of QUESTIONS) {
    await service.counts();
    await service.call(tool, { ...args, ...PERIOD });
    rows.set(`${tool} ${JSON.stringify(args)}`, (await service.counts()).rowsRead);
  }
  return rows;
}

test("a question reads no more rows when there are ten times as many traces before and after its period", async () => {
  await storeOriginals(service, START, 40);
  await copyOriginals(service, DATABASES, { last: 9 });
  const addOutside = async (first, count) => {
    await copyOriginals(service, DATABASES, { first, last: first + count - 1, offsetMs: -PERIOD_MS - DAY_MS });
    await copyOriginals(service, DATABASES, {
      first: first + count,
      last: first + 2 * count - 1,
      offsetMs: PERIOD_MS + DAY_MS,
    });
  };
  // A range reads one row past its end, if there is one.
  await addOutside(10, 5);
  const before = await rowsRead();
  await addOutside(20, 45);
  expect(await rowsRead()).toEqual(before);
  expect(Math.min(...before.values())).toBeGreaterThan(0);
  const { groups } = await service.call("get_project_stats", { group_by: "version" });
  expect(groups.reduce((sum, { traces }) => sum + traces, 0)).toBe(40 * 110);
});

test("a project where every trace has its own prompt and its own list of used tools is still answered", async () => {
  // Joined into one value, either kind would pass D1's limit on its size. These are long, so that few traces are enough.
  const [ownPrompt, ownSpace] = [
    "trace || printf('%.20000c', 'x')",
    "printf('%.*c', 20000 + trace / 1000 * 40 + trace % 1000, ' ')",
  ];
  await service.db.exec(
    `UPDATE facts SET family = 'one', prompt = ${ownPrompt}, used_tools = used_tools || ${ownSpace}`,
  );
  const { since } = PERIOD;
  expect
    .soft((await service.json(`/v1/stats?group_by=prompt&since=${since}`)).groups)
    .toContainEqual(expect.objectContaining({ key: "one" }));
  expect((await service.json(`/v1/problems?max_bytes=100000&since=${since}`)).problems).toContainEqual(
    expect.objectContaining({ cause: "never_called", tool: "tool_l" }),
  );
});
