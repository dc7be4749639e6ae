import { expect, test } from "vitest";
import { forRows, statement } from "../../worker/store/statement.ts";

/** The SQL, then the values that are bound to it. */
const flat = ({ sql, values }) => [sql, ...values];

test("names are numbered in order of first use, and a repeated name is bound once", () => {
  const made = statement("SELECT :b, :a, :b, :a_2", { a: 1, a_2: "x", b: 2 });
  expect(flat(made)).toEqual(["SELECT ?1, ?2, ?1, ?3", 2, 1, "x"]);
});

test("only the names that are used are bound", () => {
  expect(flat(statement("SELECT :a", { unused: 1, a: 2 }))).toEqual(["SELECT ?1", 2]);
  expect(flat(statement("SELECT 1"))).toEqual(["SELECT 1"]);
});

test("null, zero and the empty string are values", () => {
  expect(flat(statement("SELECT :a, :b, :c", { a: null, b: 0, c: "" }))).toEqual(["SELECT ?1, ?2, ?3", null, 0, ""]);
});

test.each([`':no'`, `'it''s :no'`, `'"', ':no'`, `1 AS ":no"`, `1 -- it's :no\n`, `1 /* it's\n:no */`, `'--'`])(
  "a colon in %j is not a parameter, and one after it is",
  (text) => {
    expect(flat(statement(`SELECT ${text}, :yes, ''`, { yes: 1 }))).toEqual([`SELECT ${text}, ?1, ''`, 1]);
  },
);

test("a value is never read as SQL", () => {
  expect(flat(statement("SELECT :a, :b", { a: "':b $& ?2", b: 1 }))).toEqual(["SELECT ?1, ?2", "':b $& ?2", 1]);
});

test.each(["missing", "unset", "constructor"])("the name :%s, which has no value, throws", (name) => {
  expect(() => statement(`SELECT :${name}`, { unset: undefined })).toThrow(`:${name} has no value`);
});

test("rows travel as one JSON array, and no rows need no statement", () => {
  const sql = "SELECT :project FROM json_each(:rows)";
  expect(forRows(sql, [[1], { a: "b" }], { project: "p" }).map(flat)).toEqual([
    ["SELECT ?1 FROM json_each(?2)", "p", '[[1],{"a":"b"}]'],
  ]);
  expect(forRows(sql, [], { project: "p" })).toEqual([]);
});

test("long rows are split in order, into values that D1 accepts", () => {
  const rows = Array.from({ length: 9 }, (_, index) => `${index}${"€".repeat(200_000)}`);
  const arrays = forRows("SELECT * FROM json_each(:rows)", rows).map((made) => String(flat(made)[1]));
  expect(arrays).toHaveLength(5);
  expect(arrays.flatMap((json) => JSON.parse(json))).toEqual(rows);
  for (const json of arrays) expect(Buffer.byteLength(json)).toBeLessThan(2_000_000);
});
