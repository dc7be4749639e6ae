import { expect, test } from "vitest";
import { assistant, prose, Run, schema, START, system, user } from "../support/chat.ts";
import { loop, task, window } from "../support/loop.ts";
import { newId, useService } from "../support/service.ts";

const service = useService();
const usage = (turn) => ({ usage: { prompt_tokens: 1000 * (turn + 1), completion_tokens: 0 } });
const metered = (shape = {}) => loop({ record: usage, ...shape });
const single = (record = {}, content = "Hi") => new Run(newId()).step([user(content)], assistant("Hello"), record);

async function check(run, rules, more = {}) {
  await service.store({ ...run.batch, ...more });
  const answer = await service.send("POST", `/v1/traces/${run.id}/check`, rules);
  return { ...answer, ...answer.assertions?.[0], all: answer.passed };
}

test.each([
  ["max_context", 6000, 5999, /Step 5 has 6,000 tokens/],
  ["max_context_pct", 4.7, 4.6, /Step 5 fills 4.7%/],
  ["max_growth", 1000, 999, /Step 1 grew by 1,000 tokens.* And 4 more/],
  ["max_growth_pct", 100, 99.9, /Step 1 grew by 100%/],
  ["max_cost_usd", 0.0525, 0.0524, /cost \$0.0525/],
])("%s passes at its limit, and fails just under it", async (rule, enough, tooLittle, words) => {
  expect(await check(metered(), { [rule]: enough })).toMatchObject({ all: true, name: rule, result: "passed" });
  expect(await check(metered(), { [rule]: tooLittle })).toMatchObject({
    all: false,
    result: "failed",
    summary: expect.stringMatching(words),
  });
});

test.each([
  [
    { require_stable_prefix: true },
    { send: (messages, turn) => messages.with(0, system(`${turn} ${prose("rules")}`)) },
  ],
  [{ no_dead_schemas: true }, { record: () => ({ params: { tools: [schema("read"), schema("unused")] } }) }],
  [{ no_tagged_eviction: true }, { send: window }],
  [{ no_findings: ["truncation"] }, { insert: (text) => text.slice(0, 900) }],
  [{ fail_on_severity: "Medium" }, { insert: (text) => text.slice(0, 700) }],
])("%j passes a healthy run, and fails one that breaks it", async (rules, shape) => {
  const results = [];
  for (const run of [loop(), loop(shape)])
    results.push(
      (await check(run, rules, { tags: [{ trace_id: run.id, label: "task", texts: [task.content] }] })).result,
    );
  expect(results).toEqual(["passed", "failed"]);
});

test("a baseline is matched by id or inline, with fail_on and ignore_paths", async () => {
  const baseline = loop();
  await service.store(baseline.batch);
  const { normalized } = await service.call("normalize_trace", { trace_id: baseline.id });
  const result = async (run, rules) => (await check(run, rules)).result;
  expect(await check(loop({ turns: 5 }), { baseline_id: baseline.id })).toMatchObject({
    result: "failed",
    details: ['- tools[5] read({"turn":5})'],
  });
  expect([
    await result(loop(), { baseline: normalized }),
    await result(loop({ turns: 5 }), { baseline: normalized, ignore_paths: ["tools[5]"] }),
    await result(loop({ turns: 5 }), { baseline: normalized, fail_on: ["regression"] }),
  ]).toEqual(["passed", "passed", "passed"]);
});

const image = [{ type: "image_url", image_url: { url: "https://example.com/a.png" } }];

test.each([
  [{ max_context: 1e6 }, single({}, image), /cannot be estimated/],
  [{ max_context_pct: 90 }, single({ params: { model: "our-own" } }), /no known window/],
  [{ max_cost_usd: 1 }, single(), /no usage/],
  [
    { max_cost_usd: 1 },
    single({ response: 'data: {"choices":[],"usage":{"prompt_tokens":9}}\n\n', outcome: "aborted" }),
    /did not finish/,
  ],
  [{ no_findings: ["model_error"] }, single({ response: undefined, status: undefined }), /No response/],
  [
    { no_dead_schemas: true },
    single({ response: "{}", status: 500, params: { tools: [schema("read")] } }),
    /never answered/,
  ],
  [{ fail_on_severity: "high" }, single({ request: "?" }), /Not analysed/],
  [{ max_context: 1e6 }, new Run(newId()).tool("t", {}, 1), /no steps/],
])("%j fails as unmeasured", async (rules, run, words) => {
  expect(await check(run, rules)).toMatchObject({
    all: false,
    result: "unmeasured",
    summary: expect.stringMatching(words),
  });
});

test("lost records leave every rule unmeasured, and an estimate says that it is one", async () => {
  const run = loop();
  expect((await check(run, { max_context_pct: 90, context_window: 2000 })).summary).toMatch(/an estimated 6\d/);
  expect((await check(run, { max_context: 1e6 }, { gaps: [{ trace_id: run.id, started_at: START }] })).result).toBe(
    "unmeasured",
  );
});

test("a vacuous pass says why", async () => {
  const { all, assertions } = await check(single(), {
    max_growth: 0,
    require_stable_prefix: true,
    no_dead_schemas: true,
    no_tagged_eviction: true,
  });
  expect([all, assertions.map(({ result }) => result)]).toEqual([true, Array(4).fill("vacuous")]);
  expect(assertions.map(({ summary }) => summary).join()).toMatch(
    /continues another.*shares a prefix.*no tool.*tagged/,
  );
});

test("agent_name keeps the rules to one agent, and the route takes a query too", async () => {
  const run = metered({ record: (turn) => ({ ...usage(turn), agent_name: turn < 2 ? "small" : "large" }) });
  await service.store(run.batch);
  const passed = async (agent) =>
    (await service.json(`/v1/traces/${run.id}/check?max_context=2000&agent_name=${agent}`)).passed;
  expect([await passed("Small"), await passed("large")]).toEqual([true, false]);
});

test.each([
  [{}, /No rule/],
  [{ max_context: 5, baseline_id: "" }, /"baseline_id" is empty/],
  [{ max_context: 0 }, /at least 1/],
  [{ max_growth: -1 }, /at least 0/],
  [{ max_context: 5, context_window: 9 }, /only by max_context_pct/],
  [{ max_contxt: 5 }, /not an argument/],
  [{ max_context: 5, agent_name: "nobody" }, /no agent/],
])("%j is refused", async (rules, message) => {
  expect(await check(single(), rules)).toMatchObject({
    status: 400,
    error: { message: expect.stringMatching(message) },
  });
});

test("growth is measured across a failed attempt, by the retry's usage", async () => {
  const run = metered({ turns: 2 });
  run.steps.push({ ...run.steps[1], step_id: "retry", started_at: START + 60_000 });
  Object.assign(run.steps[1], { status: 429, response: "{}" });
  expect((await check(run, { max_growth: 900 })).summary).toMatch(/^Step 2 grew by 1,000 tokens/);
});
