import { DatabaseSync } from "node:sqlite";
import { expect, test } from "vitest";
import { withoutComments } from "../../cli/deploy/migrations.ts";

test("comments go, and what only looks like one stays", () => {
  const sql = withoutComments(`-- It's first; of two.
    SELECT/* don't; */'it''s -- kept' AS "a--b", '/* kept */' AS [c--d], 3 - -1 AS \`e--f\` -- the end's here`);
  expect(sql).not.toMatch(/first|don't|end/);
  using database = new DatabaseSync(":memory:");
  expect(database.prepare(sql).get()).toEqual({ "a--b": "it's -- kept", "c--d": "/* kept */", "e--f": 4 });
});
