// The commands about a whole project, on a week with a bad release in it.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { beforeAll, describe, expect, test } from "vitest";
import { assistant, Run, system, user } from "../support/chat.ts";
import { proxy, useCli } from "../support/cli.ts";
import { sharedDatabases, useService } from "../support/service.ts";
import { BAD_DAY, DAY_MS, supportChat, together, week } from "../support/week.ts";

const START = Math.floor(Date.now() / DAY_MS - 8) * DAY_MS;
const dateOf = (day) => new Date(START + day * DAY_MS).toISOString().slice(0, 10);
const service = useService({ databases: sharedDatabases(2) });
const cli = useCli(service);
let problem;

beforeAll(async () => {
  await service.store(together(week(START, { chatsADay: 7 })));
  problem = (await service.call("list_problems")).problems[0].problem_id;
});

test("problems lists the worst first, and the commands that it suggests work", async () => {
  const list = await cli.ok("problems", "--since", "30d");
  expect(list).toMatch(
    /^2 problems.*\n\nhigh A tool's result is cut.*\n.*tool read_policy\n  21 traces \(43%.* ····███ /,
  );
  const detail = await cli.ok(.../ctxtrail (.*)\n$/.exec(list)[1].split(" "));
  expect(detail).toMatch(new RegExp(`in release 1.1.*fix .*${dateOf(BAD_DAY)}  7  █`, "s"));
  const [explained, traces] = await Promise.all(
    [...detail.matchAll(/ctxtrail ((?:explain|traces) .*)/g)].map(([, words]) => cli.ok(...words.split(" "))),
  );
  expect(explained).toContain(`Seen in 21 traces (problem ${problem}).\n`);
  expect(traces).toMatch(/^chat-48 .* truncation /m);
  expect(await cli.run(["problems", "-n", "1", "--json"])).toMatchObject({
    out: expect.not.stringContaining("send_fax"),
    err: expect.stringContaining("--all"),
  });
});

test("an admin mutes, resolves and reopens a problem", async () => {
  const { key } = await service.newKey("read");
  expect(await cli.run(["problems", "--key", key, "mute", problem])).toMatchObject({
    code: 1,
    err: expect.stringContaining("role admin"),
  });
  await cli.ok("problems", "mute", problem);
  expect(await cli.run(["problems"])).toMatchObject({
    out: expect.not.stringContaining(problem),
    err: expect.stringContaining("--status all"),
  });
  expect(await cli.ok("explain", "chat-48")).toContain("It is muted.");
  expect(await cli.json("problems", "resolve", problem)).toEqual({ problem_id: problem, status: "resolved" });
  expect(await cli.ok("problems", "--status", "resolved")).toContain("(resolved)");
  await cli.ok("problems", "reopen", problem);
  expect((await cli.json("problems", problem)).problems).toMatchObject([{ status: "open" }]);
});

test("stats groups and sorts, prompts shows the edit, and traces takes the new filters", async () => {
  expect(await cli.ok("stats", "--by", "version")).toMatch(/^VERSION .*\n1\.1 +21 +21 \(100%\) .*\n1\.0 +28 +0 /);
  expect(await cli.ok("stats", "--by", "metadata.customer", "--sort", "cost", "--version", "1.0")).toMatch(
    /^CUSTOMER .*\nc_3 +9 /,
  );
  expect(await cli.ok("prompts", "--agent", "support")).toMatch(
    /release 1\.1\n.*│ \[-Never promise what the policy does not say-\]\{\+Keep every answer under two sentences\+\}.*release 1\.0/s,
  );
  const count = async (...flags) => (await cli.json("traces", "--all", ...flags)).traces.length;
  expect([
    await count("--version", "1.0"),
    await count("--finding-type", "truncation", "--started-before", dateOf(BAD_DAY)),
    await count("--feedback", "negative"),
  ]).toEqual([28, 7, 0]);
});

test("captured text sends no codes to the terminal, and read-redacted gets none of it", async () => {
  const { key } = await service.newKey("admin", "hostile");
  const chat = (text, at) =>
    new Run(`run-${at}`, at).step([system(`Be kind. ${text}`), user("Hi")], assistant("Yes"), {
      metadata: { who: `of ${text}` },
    });
  await service.store(together([chat("Be brief.", START), chat("secret\u001b[2J\n::error::", START + 1)]), { key });
  for (const args of [["prompts"], ["stats", "--by", "metadata.who"]]) {
    const out = await cli.ok(...args, "--key", key);
    expect([out.includes("secret"), out.includes("\u001b"), /^\s*::/m.test(out)]).toEqual([true, false, false]);
  }
  const redacted = await service.newKey("read-redacted", "hostile");
  expect(await cli.ok("prompts", "--key", redacted.key)).toMatch(/^(?!.*secret).*Changed from.*withheld/s);
});

describe("check, for a canary", () => {
  const RELEASES = ["check", "--version", "1.1", "--baseline-version", "1.0"];
  const HARMLESS = ["--max-failures-rise", "1", "--max-cost-rise-pct", "1", "--max-latency-rise-pct", "1"];
  const resultsOf = async (...args) => {
    const { code, out } = await cli.run([...args, "--json"]);
    return [code, ...JSON.parse(out).assertions.map(({ result }) => result)];
  };

  test("the bad release fails on its findings and its new problem, in the job's summary too", async () => {
    const env = { GITHUB_STEP_SUMMARY: cli.file("summary.md", "") };
    const rules = ["--max-findings-rise", "5", "--fail-on-new-problems", "medium", ...HARMLESS];
    const { code, out } = await cli.run([...RELEASES, ...rules], { env });
    expect(code).toBe(1);
    expect(out).toMatch(/^FAIL  max-findings-rise +Traces with findings: 100% against 0%/);
    expect(out).toContain(`problem ${problem}): 21 of 21 traces.`);
    expect(out).toContain("release 1.1 (21 traces) against release 1.0 (28 traces) failed 2 of 5 rules.");
    expect(readFileSync(join(cli.folder, "summary.md"), "utf8")).toMatch(
      /failed 2 of 5.*max-findings-rise \| ❌ failed/s,
    );
  });

  test("its figures are those of the statistics, and a muted problem is not new", async () => {
    await cli.ok("problems", "mute", problem);
    const { assertions } = await cli.json(...RELEASES, ...HARMLESS, "--fail-on-new-problems", "low");
    await cli.ok("problems", "reopen", problem);
    const { groups } = await cli.json("stats", "--by", "version");
    expect(assertions.slice(1, 3)).toMatchObject([
      { value: expect.closeTo(groups[0].cost_usd / 21, 8), baseline_value: expect.closeTo(groups[1].cost_usd / 28, 8) },
      { value: 1000, baseline_value: 1000 },
    ]);
  });

  test("a period is held to the one before it", async () => {
    const since = (day, ...more) =>
      resultsOf("check", "--since", dateOf(day), "--max-findings-rise", "5", "--baseline-since", ...more);
    expect(await since(BAD_DAY, "30d")).toEqual([1, "failed"]);
    expect(await since(6, dateOf(BAD_DAY))).toEqual([1, "unmeasured"]);
    expect(await since(6, dateOf(BAD_DAY), "--min-traces", "7")).toEqual([0, "passed"]);
  });

  test("a database that is down leaves it unmeasured", async () => {
    await service.setDatabases({ down: [sharedDatabases(2)[1]] });
    const results = await resultsOf(...RELEASES, "--max-failures-rise", "1", "--min-traces", "5");
    await service.setDatabases({ down: [] });
    expect(results).toEqual([1, "unmeasured"]);
  });

  test("traces that wait for analysis leave it unmeasured, unless they began after both periods", async () => {
    const { key } = await service.newKey("admin", "backlog");
    await service.store(together(week(START, { chatsADay: 2 })), { key });
    await service.json("/v1/problems", { key });
    await service.store(supportChat("stuck", START + 7 * DAY_MS).batch, { key });
    for (const binding of sharedDatabases(2)) {
      const database = await service.mf.getD1Database(binding);
      await database.prepare("UPDATE chores SET attempts = 9 WHERE project = 'backlog' AND task = 'analyse'").run();
    }
    const args = [...RELEASES, "--max-failures-rise", "1", "--min-traces", "5", "--key", key];
    expect(await resultsOf(...args)).toEqual([1, "unmeasured"]);
    expect(await resultsOf(...args, "--until", dateOf(6))).toEqual([0, "passed"]);
  });

  test.for([
    [RELEASES, "No rule was given"],
    [["check", "--version", "1.1", "--max-findings-rise", "5"], "--baseline-version"],
    [["check", "--version", "v", "--baseline-version", "V", "--max-findings-rise", "5"], "nothing to compare"],
    [["check", "--since", "7d", "--baseline-since", "1d", "--max-findings-rise", "5"], "must be before --since"],
    [[...RELEASES, "--max-findings-rise", ""], "is empty"],
    [[...RELEASES, "--max-findings-rise", "5", "--max-context", "9"], "Run two checks"],
    [["stats", "--by", "customer"], "metadata.KEY"],
    [["stats", "--sort", "price"], "--sort"],
  ])("%j is called wrongly", async ([args, message]) => {
    expect(await cli.run(args)).toMatchObject({ code: 2, err: expect.stringContaining(message) });
  });
});

test("tail prints each change once, outlasts an outage, and ends at Ctrl-C", async () => {
  const { key } = await service.newKey("admin", "live");
  let failures = 0;
  const front = await proxy(service, (_url, response) => {
    if (failures === 0) return false;
    failures--;
    response.writeHead(502).end();
    return true;
  });
  const chat = supportChat("live-1", Date.now() - 60_000, { version: "1.1" });
  await service.store({ steps: [chat.steps[0], ...supportChat("old", START).steps] }, { key });
  const child = cli.start(["tail", "--json", "--interval", "1", "--key", key, "--url", front.url]);
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const next = async () => JSON.parse((await lines.next()).value);
  try {
    expect(await next()).toMatchObject({ change: "new", trace_id: "live-1", step_count: 1 });
    failures = 1;
    await service.store(chat.batch, { key });
    expect(await next()).toMatchObject({ change: "updated", step_count: 2, new_findings: ["truncation"] });
    await service.store(supportChat("live-2", Date.now() - 120_000).batch, { key });
    expect(await next()).toMatchObject({ change: "new", trace_id: "live-2" });
  } finally {
    child.kill("SIGINT");
    front.close();
  }
  expect([(await lines.next()).done, child.exitCode ?? (await once(child, "close"))[0]]).toEqual([true, 0]);
});
