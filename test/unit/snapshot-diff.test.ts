import * as fc from "fast-check";
import { expect, test } from "vitest";
import { diff, fingerprint, formatDiff, normalize, validate } from "../../sdk/src/snapshot.ts";

const call = (name, args = {}, more = {}) => ({ name, args, result: "ok", ...more });
const boom = { name: "Error", message: "boom" };
const base = { input: "Hi", output: "Bye", model: "m", tools: [call("search", { q: 1 }), call("read", { id: 2 })] };
const [search, read] = base.tools;

test.each([
  ["another fingerprint", { fingerprint: { node: "v1" } }, "PASSED", []],
  ["a run error", { error: boom }, "REGRESSION", ["error"]],
  [
    "a failing tool",
    { tools: [search, { ...read, result: undefined, error: boom }] },
    "REGRESSION",
    ["tools[1].error"],
  ],
  [
    "an added call that fails",
    { tools: [search, read, call("pay", {}, { error: boom })] },
    "REGRESSION",
    ["tools[2].error", "tools[].name"],
  ],
  ["a removed call", { tools: [read] }, "TOOLS_CHANGED", ["tools[].name"]],
  ["other arguments", { tools: [search, call("read", { id: 3 })] }, "TOOLS_CHANGED", ["tools[1].args"]],
  ["another order", { tools: [read, search] }, "TOOLS_REORDERED", ["tools[].order"]],
  [
    "another order and other arguments",
    { tools: [call("read", { id: 3 }), search] },
    "TOOLS_CHANGED",
    ["tools[0].args", "tools[].order"],
  ],
  ["another order in parallel", { tools: [read, search].map((each) => ({ ...each, group: 7 })) }, "PASSED", []],
  ["another result", { tools: [search, { ...read, result: "no" }] }, "OUTPUT_DRIFT", ["tools[1].result_hash"]],
  ["another input", { input: "Hello" }, "OUTPUT_DRIFT", ["input"]],
  ["another model and output", { model: "n", output: "Ciao" }, "OUTPUT_DRIFT", ["model", "output"]],
])("%s", (_name, change, status, paths) => {
  const found = diff(base, { ...base, ...change });
  expect([found.status, found.same, found.changes.map(({ path }) => path)]).toEqual([
    status,
    status === "PASSED",
    paths,
  ]);
});

test("an error in the baseline hides neither another run error nor another failing tool", () => {
  const failing = { error: boom, tools: [{ ...search, error: boom }, read] };
  expect(diff(failing, { ...failing, error: { ...boom, message: "other" } }).status).toBe("REGRESSION");
  expect(diff(failing, { ...failing, tools: failing.tools.map((each) => ({ ...each, error: boom })) }).status).toBe(
    "REGRESSION",
  );
  expect(diff(failing, { tools: base.tools }).status).toBe("OUTPUT_DRIFT");
});

test("key order changes no hash, and a value does", () => {
  const run = (value) => [call("t", value, { result: value })];
  const [a, b, c] = [{ x: 1, y: { p: 1, q: 2 } }, { y: { q: 2, p: 1 }, x: 1 }, { x: 2 }].map((value) =>
    fingerprint(run(value)),
  );
  expect([a === b, a === c]).toEqual([true, false]);
});

test("ignored arguments do not make calls look reordered, and other arguments still count", () => {
  const run = (...list) => list.map(([q, now]) => call("search", { q, now }));
  const options = { ignorePaths: [" tools[].args.now "] };
  expect(diff(run(["a", 1], ["a", 2]), run(["a", 2], ["a", 3]), options).status).toBe("PASSED");
  expect(diff(run(["a", 1]), run(["b", 2]), options).status).toBe("TOOLS_CHANGED");
  expect(diff(base, { ...base, tools: [search, read, read] }, { ignorePaths: ["tools[2]"] }).status).toBe("PASSED");
});

test("parallel calls with an ignored nonce are paired by their other arguments", () => {
  const run = (a, b) => [
    call("get", { a_nonce: a, id: 1 }, { group: 1, result: a }),
    call("get", { a_nonce: b, id: 2 }, { group: 1, error: boom }),
  ];
  expect(diff(run(1, 2), run(4, 3), { ignorePaths: ["tools[].args.a_nonce", "tools[].result"] }).status).toBe("PASSED");
});

test.each([
  ["tools[.args", /Ignore path 1 .* at character 6/],
  ["tools.args", /needs \[\]/],
  ["tools[].arg", /one of name, args/],
  ["outptu", /must start with/],
  ["", /character 1/],
])("the ignore path %j is refused, with its place", (path, message) => {
  expect(() => diff(base, base, { ignorePaths: ["output", path] })).toThrow(message);
});

test("a malformed snapshot is told where", () => {
  expect(
    validate({ tools: [{ name: "a", args: 1 }, { args: 1 }, { name: "c" }, 4] }).issues.map(
      (issue) => issue.split(" ")[0],
    ),
  ).toEqual(["version", "fingerprint", "tools[1].name", "tools[2].args", "tools[3]"]);
  expect(() => diff(base, { tools: [{}] })).toThrow(/The current run .* tools\[0\]\.name is missing/);
});

test("a failure shows a long value where it differs, and no control codes", () => {
  const long = (end) => [call("write", `${"x".repeat(5000)}${end}`)];
  expect(formatDiff(diff(long("old"), long("\u009bnew")))).toMatch(
    /^TOOLS_CHANGED\n.*args\n +- …x+old"\n +\+ …x+\\u009bnew"$/,
  );
});

const small = fc.constantFrom(1, 2, "a", null);
const optional = (value) => fc.option(value, { nil: undefined, freq: 2 });
const runs = fc.record({
  input: small,
  output: small,
  error: optional(fc.constantFrom("a", boom)),
  tools: fc.array(
    fc.record({
      name: fc.constantFrom("a", "b"),
      args: fc.record({ q: small, list: fc.array(small, { maxLength: 2 }) }),
      result: optional(fc.record({ q: small })),
      error: fc.constantFrom(undefined, undefined, boom, "a"),
      group: optional(fc.integer({ min: 1, max: 2 })),
    }),
    { maxLength: 5 },
  ),
});
const PATHS = [
  "input",
  "error",
  "tools",
  "tools[]",
  "tools[0]",
  "tools[1].args",
  "tools[].args",
  "tools[].args.q",
  "tools[].args.list[0]",
  "tools[].args.list[]",
  "tools[].name",
  "tools[].order",
  "tools[].error",
  "tools[].error.message",
  "tools[].result.q",
  "tools[].result_hash",
];
const seeded = { seed: 6, numRuns: 1000 };

test("a run equals itself, and normalising twice changes nothing", async () => {
  await fc.assert(
    fc.property(runs, (run) => {
      const once = JSON.parse(JSON.stringify(normalize(run)));
      expect([diff(run, once).same, normalize(once), fingerprint(once), validate(once).valid]).toEqual([
        true,
        once,
        fingerprint(run),
        true,
      ]);
    }),
    seeded,
  );
});

test("ignoring one more path never adds a change", async () => {
  await fc.assert(
    fc.property(runs, runs, fc.subarray(PATHS, { maxLength: 3 }), fc.constantFrom(...PATHS), (a, b, paths, more) => {
      const [before, after] = [paths, [...paths, more]].map((ignorePaths) => diff(a, b, { ignorePaths }));
      for (const list of ["changes", "additions", "removals"])
        expect(before[list]).toEqual(expect.arrayContaining(after[list]));
    }),
    seeded,
  );
});
