import { spawn } from "node:child_process";
import { chmodSync, existsSync, mkdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { runSampleAgent } from "../../cli/sample/agent.ts";
import { assistant, calls, result, Run, user } from "../support/chat.ts";
import { CLI, finished, useCli } from "../support/cli.ts";
import { OWNER_KEY, useService } from "../support/service.ts";

const service = useService();
const cli = useCli(service);
const read = (name) => readFileSync(join(cli.folder, name), "utf8");

const HOSTILE = "<img src=x> | ``` \u009b\u001b[2J\n::error::no";

function lookUp(id, order) {
  const [ask, call] = [user(`Where is ${order}?`), calls(["c", "look_up", { order }])];
  return new Run(id).step([ask], call).step([ask, call, result("c", "Shipped")], assistant("It has shipped.")).batch;
}

beforeAll(async () => {
  await service.store(lookUp("good", "A-1"));
  await service.store(lookUp("other", "A-2"));
  await service.store(lookUp("`hostile` <b>", HOSTILE));
  await service.store({ tags: [{ trace_id: "empty", label: "policy", texts: ["Be kind"] }] });
  await runSampleAgent({ url: service.url, key: OWNER_KEY, id: "sample" });
});

describe("check", () => {
  test("every rule reaches the service", async () => {
    const line =
      "check sample --json --max-context 100 --max-context-pct 50 --context-window 2000 --max-growth 10 --max-growth-pct 1 " +
      "--max-cost-usd 5 --require-stable-prefix --no-dead-schemas --no-tagged-eviction --no-findings model_error,tool_error " +
      "--fail-on-severity medium --baseline trace:sam";
    const { code, out } = await cli.run(line.split(" "));
    expect(code).toBe(1);
    expect(Object.fromEntries(JSON.parse(out).assertions.map((each) => [each.name, each.result]))).toEqual({
      max_context: "failed",
      max_context_pct: "failed",
      max_growth: "failed",
      max_growth_pct: "failed",
      max_cost_usd: "passed",
      require_stable_prefix: "failed",
      no_dead_schemas: "failed",
      no_tagged_eviction: "vacuous",
      no_findings: "passed",
      fail_on_severity: "failed",
      baseline: "passed",
    });
  });

  test.for([
    [
      "--session sam --max-context 5000 --agent support",
      0,
      /^PASS {2}max-context[^]*sample passed 1 rule\.\nNo trace has the id "sam"\. Using sample,/,
    ],
    ["sam --exact --max-context 5000", 1, /There is no trace "sam"/],
    ["sample --exact --max-context 5000", 0, /sample passed 1 rule\.\n$/],
    ["other --exact --baseline trace:goo", 1, /There is no trace "goo"/],
    ["--exact --max-context 5000", 2, /--exact needs the whole id/],
    ["sam --no-findings truncation", 1, /^FAIL {2}no-findings {2}1 violation\n +│ Step 3, truncation/],
    ["other --baseline trace:good", 1, /TOOLS_CHANGED[^]*A-2/],
    ["other --baseline trace:good --ignore tools[].args", 0, /PASS {2}baseline/],
    ["other --baseline trace:good --fail-on regression", 0, /PASS {2}baseline/],
    ["missing --max-context 5000", 1, /No trace's id starts with/],
    ["empty --max-context 5000", 1, /FAIL/],
    ["sam", 2, /No rule was given/],
    ["sam --max-context 0", 2, /--max-context must be at least 1/],
    ["sam --max-context= --no-dead-schemas", 2, /is empty/],
    ["sam --max-growth -1", 2, /--max-growth must be at least 0/],
    ["sam --context-window 10 --max-context 5", 2, /--context-window is used only by --max-context-pct/],
    ["sam --max-context 5 --agent nobody", 2, /no agent "nobody"/],
  ])("%s exits with %i", async ([line, code, expected]) => {
    const run = await cli.run(["check", ...line.split(" ")]);
    expect([run.code, run.out + run.err]).toEqual([code, expect.stringMatching(expected)]);
  });

  test("the job summary is added to, and holds captured text only as code", async () => {
    const env = { GITHUB_STEP_SUMMARY: cli.file("summary.md", "Earlier\n") };
    const { out } = await cli.run(["check", "`host", "--baseline", "trace:good"], { env });
    const summary = read("summary.md");
    expect(summary).toMatch(/^Earlier\n### ctxtrail check: `` `hostile` <b> `` failed 1 of 1 rule\n/);
    expect(summary).toContain("| baseline | ❌ failed |");
    expect(summary).toContain("<img");
    expect(summary.replace(/^````text\n[^]*?\n````$/m, "")).not.toContain("<img");
    expect((summary + out).replaceAll("\n", "")).not.toMatch(/\p{Cc}/u);
    expect(out).not.toMatch(/^\s*::/m);
  });
});

describe("the action", () => {
  const definition = readFileSync("cli/action/action.yml", "utf8");

  /** Runs its step as a runner would, with the variables that action.yml maps the inputs to. */
  async function act(inputs) {
    const given = { url: service.url, key: OWNER_KEY, ...inputs };
    const mapped = [...definition.matchAll(/(INPUT_\w+): \$\{\{ inputs\.([\w-]+) \}\}/g)].map(([, name, input]) => [
      name,
      given[input] ?? "",
    ]);
    const env = {
      PATH: process.env.PATH,
      GITHUB_ACTION_PATH: resolve("cli/action"),
      GITHUB_OUTPUT: cli.file("output", ""),
      ...Object.fromEntries(mapped),
    };
    const run = await finished(
      spawn("bash", ["-eo", "pipefail", "-c", /^ +run: (.*)$/m.exec(definition)[1]], { cwd: cli.folder, env }),
    );
    const [, passed, exitCode, token, report] = /^passed=(.*)\nexit-code=(.*)\nreport<<(\w{32})\n([^]*)\n\3\n$/.exec(
      read("output"),
    );
    expect(run.out).toBe(`::stop-commands::${token}\n${report}\n::${token}::\n`);
    return { code: run.code, passed, exitCode, report };
  }

  beforeAll(() => {
    mkdirSync(join(cli.folder, "node_modules/.bin"), { recursive: true });
    const bin = cli.file("node_modules/.bin/ctxtrail", `#!/bin/sh\nexec '${process.execPath}' '${CLI}' "$@"\n`);
    chmodSync(join(cli.folder, bin), 0o755);
  });

  test("its outputs follow the check", async () => {
    const passing = {
      trace: "other",
      baseline: "trace:good",
      ignore: "output\ntools[].args\n",
      "no-dead-schemas": "false",
    };
    expect(await act(passing)).toMatchObject({ code: 0, passed: "true", exitCode: "0" });
    expect(await act({ trace: "sample", "require-stable-prefix": "true", "no-findings": "truncation" })).toEqual({
      code: 1,
      passed: "false",
      exitCode: "1",
      report: expect.stringContaining("failed 2 of 2 rules"),
    });
    expect(await act({ trace: "sample", "max-context": "9000", "no-dead-schemas": "yes" })).toMatchObject({
      code: 2,
      exitCode: "2",
    });
  });

  test("it compares releases with no trace", async () => {
    const inputs = { version: "2", "baseline-version": "1", metadata: "plan=paid\n", "max-findings-rise": "5" };
    expect(await act(inputs)).toMatchObject({ code: 1, report: expect.stringContaining("The candidate has 0 traces") });
  });

  test("it never checks another trace whose id starts with the one that it was given", async () => {
    expect(await act({ trace: "goo", "max-context": "9000" })).toMatchObject({
      code: 1,
      report: expect.stringContaining('no trace "goo"'),
    });
    expect((await act({ trace: "latest", "max-context": "9000" })).report).toContain("1 rule");
  });

  test("an input is never shell code", async () => {
    const agent = '"; touch ran; $(touch ran) `touch ran`';
    expect(await act({ trace: "sample", "max-context": "9000", agent })).toMatchObject({
      code: 2,
      report: expect.stringContaining(JSON.stringify(agent)),
    });
    expect(existsSync(join(cli.folder, "ran"))).toBe(false);
  });
});

describe("snapshot", () => {
  const offline = (...args) => cli.run(["snapshot", ...args], { env: { CTXTRAIL_URL: "", CTXTRAIL_KEY: "" } });
  const snapshot = (order, output = "Done") =>
    JSON.stringify({ tools: [{ name: "look_up", args: { order } }], output }, null, 2);

  test("files need no service", async () => {
    const [base, same, changed, drifted, broken] = Object.entries({
      base: snapshot("A-1"),
      same: `\uFEFF${snapshot("A-1").replaceAll("\n", "\r\n\r\n")}`,
      changed: snapshot("A-2"),
      drifted: snapshot("A-1", "Finished"),
      broken: '{\n"tools": [],\n}',
    }).map(([name, content]) => cli.file(`${name}.json`, content));
    const cases = [
      [["diff", base, same], 0, /^PASSED\n$/],
      [
        ["diff", base, changed],
        1,
        /^TOOLS_CHANGED\n {2}tools\[0\]\.args\n +- \{"order":"A-1"\}\n +\+ \{"order":"A-2"\}/,
      ],
      [["diff", base, changed, "--ignore", "tools[].args.order"], 0, /PASSED/],
      [["diff", base, drifted, "--json"], 1, /"status": "OUTPUT_DRIFT"/],
      [["diff", base, drifted, "--fail-on", "tools_changed,regression"], 0, /OUTPUT_DRIFT/],
      [["diff", base, same, "--fail-on", "bad"], 2, /--fail-on has "BAD"/],
      [["diff", base, broken], 1, /broken\.json is not JSON.*line 3/],
      [["diff", base, "none.json"], 1, /none\.json cannot be read: no such file/],
      [["normalize", same], 0, /"version": 1,\n {2}"model": null/],
    ];
    await Promise.all(
      cases.map(async ([args, code, expected]) => {
        const run = await offline(...args);
        expect([run.code, run.out + run.err]).toEqual([code, expect.stringMatching(expected)]);
      }),
    );
  });

  test("a stored run becomes a baseline, which is replaced only with --yes", async () => {
    expect(await cli.ok("snapshot", "update", "snapshots/order.json", "trace:go")).toBe(
      "Created snapshots/order.json.\n",
    );
    expect(await cli.ok("check", "good", "--baseline", "snapshots/order.json")).toMatch(/^PASS/);
    expect(await cli.run(["snapshot", "update", "snapshots/order.json", "trace:other"])).toMatchObject({
      code: 2,
      out: expect.stringContaining("TOOLS_CHANGED"),
    });
    expect(read("snapshots/order.json")).toContain("A-1");
    await cli.ok("snapshot", "update", "snapshots/order.json", "trace:other", "--yes");
    expect(await cli.ok("snapshot", "diff", "snapshots/order.json", "trace:other")).toBe("PASSED\n");
  });

  test("two stored runs also say where their contexts part", async () => {
    expect(await cli.run(["snapshot", "diff", "trace:good", "trace:other"])).toMatchObject({
      code: 1,
      out: expect.stringMatching(/first differ at step 0[^]*\[-1-\]\{\+2\+\}/),
    });
  });
});

test("a wrapped detail keeps its rule, so captured text starts no line", async () => {
  await service.store(lookUp("wrapped", "::error::no ".repeat(20)));
  const { out } = await cli.run(["check", "wrapped", "--baseline", "trace:good"], { env: { COLUMNS: "50" } });
  expect(out).toContain("│ ::error::no");
  expect(out).not.toMatch(/^\s*::/m);
});

test("the job summary names flags as the terminal does", async () => {
  await service.store(new Run("unknown").step([user("Hi")], assistant("Yes"), { params: { model: "mine" } }).batch);
  await cli.run(["check", "unknown", "--max-context-pct", "50"], { env: { GITHUB_STEP_SUMMARY: "flags.md" } });
  expect(read("flags.md")).toContain("Give --context-window.\n```");
});
