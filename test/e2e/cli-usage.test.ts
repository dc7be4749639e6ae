import { expect, test } from "vitest";
import { assistant, Run, user } from "../support/chat.ts";
import { useCli } from "../support/cli.ts";
import { sharedDatabases, useService } from "../support/service.ts";

const service = useService({ databases: sharedDatabases(3) });
const cli = useCli(service);

test("usage shows the backlog, the fullest database, and what needs attention", async () => {
  const runs = Array.from({ length: 9 }, (_, n) => new Run(`chat-${n}`).step([user("Hi")], assistant("Yes")));
  await service.store({ steps: runs.flatMap((run) => run.steps) });
  await service.setDatabases({ sizes: { DB: 1e9, SHARED_DB_2: 2e9 } });
  expect(await cli.ok("usage")).toMatchInlineSnapshot(`
    "PROJECT  TRACES  TO ANALYSE  STEPS  REQUESTS  STORED  DATABASE
    default       9           9      9     558 B  2.0 kB  SHARED_DB_2: 2.0 GB, 20% of 10.0 GB (the fullest of 3)
    "
  `);

  await service.db.exec("UPDATE chores SET attempts = 3");
  await service.setDatabases({ sizes: { DB: 6.5e9, SHARED_DB_2: 2e9 }, down: ["SHARED_DB_3"] });
  expect(await cli.ok("usage")).toMatchInlineSnapshot(`
    "PROJECT  TRACES  TO ANALYSE  STEPS  REQUESTS  STORED  DATABASE
    default       7           3      7     434 B  1.5 kB  DB: 6.5 GB, 65% of 10.0 GB (the fullest of 2 that answered)

    default: DB is 65% full. From 80% on, new traces go to the 1 database with room.
    default: The figures leave out a database that did not answer: SHARED_DB_3.
    default: 4 traces set aside, because analysis keeps failing: chat-2, chat-3, chat-4, chat-8.
    "
  `);

  await service.setDatabases({ sizes: { DB: 6.5e9, SHARED_DB_2: 7e9, SHARED_DB_3: 9e9 }, down: [] });
  expect(await cli.ok("usage")).toContain(
    "SHARED_DB_3 is 90% full, and a full database refuses every post. Add databases",
  );
});
