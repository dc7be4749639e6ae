import { createHash } from "node:crypto";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { afterAll, beforeEach, expect, test, vi } from "vitest";
import { startTrace } from "../../sdk/src/index.ts";
import { diff, expectSnapshot, record, traceTool } from "../../sdk/src/snapshot.ts";

const folder = mkdtempSync(join(tmpdir(), "ctxtrail-snapshot-"));
const newFile = () => join(folder, crypto.randomUUID(), "run.json");
afterAll(() => rmSync(folder, { recursive: true }));
beforeEach(() => void vi.stubEnv("CI", "false"));

const wait = traceTool("wait", async (name, ms) => setTimeout(ms, name));
const echo = traceTool("echo", (value) => value);

test("record logs calls, errors and the output, and a tool is transparent outside it", async () => {
  const fail = traceTool("fail", () => Promise.reject(new TypeError("no")));
  const run = await record(async () => (echo({ a: 1 }), await fail(1, 2)), { input: "Hi", captureResults: true });
  expect(run).toMatchObject({
    input: "Hi",
    error: { name: "TypeError", message: "no" },
    tools: [
      { name: "echo", args: { a: 1 }, result: { a: 1 } },
      { args: [1, 2], error: { name: "TypeError" } },
    ],
  });
  expect([(await record(() => ({ done: true }))).output, echo(5)]).toEqual(['{"done":true}', 5]);
});

test("a tool from trace.tool is logged once, with no service, and concurrent runs keep their own calls", async () => {
  const trace = startTrace({ url: "", onError() {} });
  const [plain, doubled] = [trace.tool("plain", async (args, _context) => args), trace.tool("echo", echo)];
  const runs = await Promise.all([1, 2].map((n) => record(async () => doubled(await plain({ n }, { history: [] })))));
  expect(runs.map(({ tools }) => tools.map(({ name, args }) => `${name} ${args.n}`))).toEqual([
    ["plain 1", "echo 1"],
    ["plain 2", "echo 2"],
  ]);
});

test("parallel calls may begin and end in any order, and calls in turn may not", async () => {
  const slowly = traceTool("slowly", (name) => setTimeout(Math.random() * 5, name));
  const together = (...names) => record(async () => (await Promise.all(names.map((name) => slowly(name)))).length);
  const inTurn = (a, b) => record(async () => [await wait(a, 1), await wait(b, 1)]);
  expect(await together("a", "b", "c")).toEqual(await together("c", "a", "b"));
  expect(diff(await inTurn("a", "b"), await inTurn("b", "a")).status).toBe("TOOLS_REORDERED");
});

test("a file is created, compared, failed on by choice, and updated", async () => {
  const file = newFile();
  const run = (value, output = "same") => record(() => (echo(value), output));
  expect(expectSnapshot(await run(1), file).status).toBe("CREATED");
  expect(expectSnapshot(await run(1), file).status).toBe("PASSED");
  const [drifted, changed] = [await run(1, "other"), await run(2, "other")];
  expect(expectSnapshot(drifted, file).status).toBe("OUTPUT_DRIFT");
  expect(() => expectSnapshot(changed, file, { failOn: ["output_drift"] })).toThrow(/output/);
  expect(() => expectSnapshot(changed, file, { failOn: ["DRIFT"] })).toThrow(/The statuses are/);
  expect(() => expectSnapshot(changed, file)).toThrow(
    expect.objectContaining({ name: "AgentSnapshotMismatch", status: "TOOLS_CHANGED", snapshotPath: file }),
  );
  expect([expectSnapshot(changed, file, { update: true }).status, expectSnapshot(changed, file).status]).toEqual([
    "UPDATED",
    "PASSED",
  ]);
});

test("in CI a missing file fails, and is not created", () => {
  vi.stubEnv("CI", "true");
  const file = newFile();
  expect(() => expectSnapshot([], file)).toThrow(/CI does not create/);
  expect(existsSync(file)).toBe(false);
});

test("an agentsnap file passes as it is, with its unsorted hashes and order of completion, however it was saved", async () => {
  const hash = (text) => `sha256:${createHash("sha256").update(text).digest("hex")}`;
  const tools = [
    { name: "wait", args: ["b", 1], result_hash: hash("b") },
    { name: "wait", args: ["a", 9], result_hash: hash("a") },
    { name: "echo", args: { z: 1, a: 2 }, result_hash: hash('{"z":1,"a":2}') },
  ];
  const text = JSON.stringify(
    { version: 1, output: "done", tools, fingerprint: { node: "v20", agentsnap: "0.1.2" } },
    null,
    2,
  );
  const run = await record(async () => (await Promise.all([wait("a", 9), wait("b", 1)]), echo({ z: 1, a: 2 }), "done"));
  const file = join(folder, "old.json");
  for (const saved of [
    text,
    `\uFEFF${text.replaceAll("\n", "\r\n")}\r\n\r\n`,
    Buffer.from(`\uFEFF${text}`, "utf16le"),
  ]) {
    writeFileSync(file, saved);
    expect(expectSnapshot(run, file).status).toBe("PASSED");
  }
  writeFileSync(file, text.replace('"name"', "name"));
  expect(() => expectSnapshot(run, file)).toThrow(/old\.json is not JSON: .*position \d+/);
});

test("later plain arguments, sets and a tool's calls to itself are logged, and an output's key order is not", async () => {
  const pay = startTrace({ url: "", onError() {} }).tool("pay", () => {});
  const count = traceTool("count", (n) => n && count(n - 1));
  const run = await record(() => (pay({ ids: new Set([1]) }, 10), count(1), { b: 1, a: 2 }));
  expect([run.tools.map(({ args }) => args), run.output]).toEqual([[[{ ids: [1] }, 10], 0, 1], '{"a":2,"b":1}']);
});
