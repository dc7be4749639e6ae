// What was not checked, and what a total leaves out, reaches every surface.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { assistant, Run, user } from "../support/chat.ts";
import { useCli } from "../support/cli.ts";
import { loop } from "../support/loop.ts";
import { useService } from "../support/service.ts";
import { signIn } from "../support/viewer.ts";

const service = useService();
const cli = useCli(service);

const [unrecorded, holed] = [loop(), loop()];
const partial = new Run("partial").step([user("Hi")], assistant("Hi"), {
  usage: { prompt_tokens: 12, completion_tokens: 10 },
});
for (let step = 0; step < 5; step++) partial.step([user(`Question ${step}`)], assistant("Yes"));
const usage = {
  prompt_tokens: 30,
  completion_tokens: 26,
  total_tokens: 153,
  completion_tokens_details: { reasoning_tokens: 97 },
};
const reasoned = new Run("reasoned").step([user("Hi")], assistant("Hi"), {
  usage,
  url: "https://api.x.ai/v1/chat/completions",
  params: { model: "grok-3-mini" },
});

beforeAll(async () => {
  await service.store({ steps: [...unrecorded.steps, ...partial.steps, ...reasoned.steps] });
  await service.store({ ...holed.batch, steps: holed.steps.toSpliced(2, 2) });
});

async function page(path) {
  const headers = { cookie: await signIn(service) };
  return (await service.fetch(`/projects/default${path}`, { key: null, headers })).text();
}

test.each([
  "explain_trace",
  "find_context_anomalies",
  "get_trace",
  "get_token_accounting",
  "analyze_prompt_cache",
  "assess_context",
])("%s says that calls are missing, as data and in words", async (name) => {
  const answer = await service.call(name, { trace_id: holed.id });
  expect(answer.coverage).toEqual({
    complete: false,
    blind_spots: [{ reason: "calls_not_captured", steps: [[2, 2]], step_count: 1 }],
  });
  expect((answer.not_checked ?? answer.notes).join()).toContain("Model calls are missing");
});

test("nothing found is never bare when calls are missing: on a small page, at a terminal or in the viewer", async () => {
  const said = "Nothing found in 4 steps. Calls are missing from this trace.";
  expect(await service.call("explain_trace", { trace_id: holed.id, max_bytes: 1200 })).toMatchObject({
    summary: said,
    coverage: { complete: false },
  });
  expect((await cli.ok("explain", holed.id)).replaceAll(/\s+/g, " ")).toContain(said);
  expect(await page(`/traces/${holed.id}`)).toContain(said);
});

test("a step before the missing calls is explained without them", async () => {
  expect((await service.call("explain_trace", { trace_id: holed.id, step_index: 1 })).coverage).toBeUndefined();
});

test("check does not pass on what it could not see, and lists it where it passes", async () => {
  expect(await cli.run(["check", unrecorded.id, "--no-findings", "truncation"])).toMatchObject({
    code: 1,
    out: expect.stringMatching(/^FAIL +no-findings +Unmeasured/),
  });
  const env = { GITHUB_STEP_SUMMARY: "summary.md" };
  expect(await cli.run(["check", unrecorded.id, "--fail-on-severity", "low"], { env })).toMatchObject({
    code: 0,
    out: expect.stringMatching(/Not checked\n +Not compared with what the tool returned/),
  });
  expect(readFileSync(join(cli.folder, "summary.md"), "utf8")).toContain("**Not checked**\n\n- Not compared");
});

test("lists do not call a partly checked trace healthy", async () => {
  const row = async (query) => (await service.call("list_traces", { query })).traces[0];
  expect(await row(unrecorded.id)).toMatchObject({ has_anomalies: false, partly_checked: true });
  expect(await row("reasoned")).not.toHaveProperty("partly_checked");
  expect((await service.call("get_fleet_health")).agents).toMatchObject([{ traces: 4, traces_partly_checked: 3 }]);
  expect(await cli.ok("traces", unrecorded.id)).toContain("no (partly checked)");
  expect(await page("/traces")).toContain("none found, partly checked");
});

test("a baseline is unmeasured against a trace that lacks calls", async () => {
  const { assertions } = await service.json(`/v1/traces/${holed.id}/check?baseline_id=${holed.id}`);
  expect(assertions).toMatchObject([{ result: "unmeasured" }]);
});

test("a total that leaves steps out is marked", async () => {
  const marks = { steps_without_usage: 5, steps_without_cost: 5 };
  expect((await service.call("list_traces", { query: "partial" })).traces).toMatchObject([
    { total_tokens: 22, ...marks },
  ]);
  expect(await service.call("get_trace", { trace_id: "partial" })).toMatchObject(marks);
  expect(await service.call("get_token_accounting", { trace_id: "partial", group_by: "model" })).toMatchObject({
    ...marks,
    breakdown: [marks],
  });
  for (const command of ["traces", "show"]) expect(await cli.ok(command, "partial")).toMatch(/≥ 22\b.*≥ \$0\.0001/);
  expect(await cli.ok("tokens", "partial")).toContain("≥ 12 tokens in");
  for (const path of ["/traces", "/traces/partial"]) expect(await page(path)).toContain("≥ 22<");
});

test("output tokens are those that are billed, and a whole total has no mark", async () => {
  const trace_id = "reasoned";
  expect(await service.call("get_token_accounting", { trace_id })).toMatchObject({
    total_completion_tokens: 123,
    breakdown: [{ completion_tokens: 123, total_tokens: 153 }],
  });
  const outline = await service.call("get_trace", { trace_id });
  expect(outline.steps).toMatchObject([{ completion_tokens: 123 }]);
  expect(outline).not.toHaveProperty("steps_without_cost");
  expect(await cli.ok("show", trace_id, "0")).toContain("123 out");
});
