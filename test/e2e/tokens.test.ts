import { createCipheriv, createHash } from "node:crypto";
import { expect, test } from "vitest";
import { PNG } from "../support/fidelity-agent.ts";
import { assistant, calls, prose, result, Run, schema, system, user } from "../support/chat.ts";
import { anthropic, sse } from "../support/provider.ts";
import { newId, useService } from "../support/service.ts";

const service = useService();
const sum = (rows, field) => rows.reduce((total, row) => total + row[field], 0);
const call = calls(["c1", "search", { q: "kettle" }]);
const messages = [system(prose("rules", 800)), user(prose("task")), call, result("c1", prose("found", 2400))];

const openai = () =>
  new Run(newId()).step(messages, assistant("Done"), {
    params: { tools: [schema("search")] },
    usage: { prompt_tokens: 1000, completion_tokens: 10, prompt_tokens_details: { cached_tokens: 800 } },
  });

function claude() {
  const request = {
    model: "claude-sonnet-4-5",
    max_tokens: 100,
    stream: true,
    system: prose("rules"),
    messages: [user(prose("task"))],
  };
  const { events } = anthropic(request, {
    input_tokens: 7,
    cache_read_input_tokens: 9000,
    cache_creation_input_tokens: 993,
  });
  return new Run(newId()).step([], undefined, {
    url: "https://api.anthropic.com/v1/messages",
    request,
    response: sse(events).join(""),
  });
}

test.each([
  ["OpenAI", openai, 1000, 200, (200 * 2.5 + 800 * 1.25 + 10 * 10) / 1e6],
  ["Anthropic, streamed", claude, 10_000, 7, (7 * 3 + 9000 * 0.3 + 993 * 3.75 + 10 * 15) / 1e6],
])(
  "%s: cached tokens count once, and every grouping adds up to the total",
  async (_name, make, prompt, uncached, cost) => {
    const run = make();
    await service.store(run.batch);
    expect(
      (await service.call("get_step_context", { trace_id: run.id, step_index: 0 })).model_call.token_counts,
    ).toMatchObject({ prompt_tokens: prompt, uncached_tokens: uncached, completion_tokens: 10 });
    for (const group_by of ["step", "agent", "model", "role", "label", "tool"]) {
      const answer = await service.call("get_token_accounting", { trace_id: run.id, group_by });
      expect(answer).toMatchObject({
        total_prompt_tokens: prompt,
        total_uncached_tokens: uncached,
        estimated: ["role", "label", "tool"].includes(group_by),
      });
      expect([sum(answer.breakdown, "prompt_tokens"), sum(answer.breakdown, "completion_tokens")]).toEqual([
        prompt,
        10,
      ]);
      expect(answer.total_cost_usd).toBeCloseTo(cost, 8);
      expect(sum(answer.breakdown, "cost_usd")).toBeCloseTo(cost, 8);
    }
  },
);

test("a tool is charged for its own calls and results, not for the whole step", async () => {
  const run = openai();
  await service.store(run.batch);
  const { breakdown } = await service.call("get_token_accounting", { trace_id: run.id, group_by: "tool" });
  expect(breakdown.map((row) => row.key)).toEqual(["search", "(no tool)", "(tool schemas)"]);
  expect(breakdown[0].prompt_tokens / 1000).toBeCloseTo(0.68, 1);
});

test("missing usage and an unpriced model are unknown, never zero", async () => {
  const stream = sse([{ choices: [{ index: 0, delta: { content: "Hi" }, finish_reason: "stop" }] }, "[DONE]"]).join("");
  const run = new Run(newId()).step(messages, undefined, { response: stream });
  await service.store(run.batch);
  const silent = await service.call("get_token_accounting", { trace_id: run.id });
  expect(silent).toMatchObject({
    total_prompt_tokens: null,
    total_cost_usd: null,
    breakdown: [{ prompt_tokens: null, estimated_unreported_tokens: expect.any(Number) }],
  });
  expect(silent.notes.join()).toContain("stream_options.include_usage");

  await service.store(
    run.step(messages, assistant("Hi"), {
      params: { model: "our-own-model" },
      usage: { prompt_tokens: 5, completion_tokens: 1 },
    }).batch,
  );
  const unpriced = await service.call("get_token_accounting", { trace_id: run.id });
  expect(unpriced).toMatchObject({ total_prompt_tokens: 5, total_cost_usd: null });
  expect(unpriced.notes.join()).toContain("no known price");
});

test("a tag takes its own share of a block, and unused tools are named, whatever prose mentions them", async () => {
  const run = new Run(newId()).step(messages, assistant("I could use refund."), {
    params: { tools: [schema("search"), schema("refund"), { type: "web_search" }] },
    usage: { prompt_tokens: 1000, completion_tokens: 10 },
  });
  await service.store({
    ...run.batch,
    tags: [{ trace_id: run.id, label: "policy", texts: [prose("rules", 800).slice(0, 400)] }],
  });
  const rows = (await service.call("get_token_accounting", { trace_id: run.id, group_by: "label" })).breakdown;
  const tokens = Object.fromEntries(rows.map((row) => [row.key, row.prompt_tokens]));
  expect([sum(rows, "prompt_tokens"), tokens.policy / tokens.system]).toEqual([1000, expect.closeTo(1, 1)]);
  expect((await service.call("get_token_accounting", { trace_id: run.id, group_by: "tool" })).dead_tools).toMatchObject(
    [{ name: "refund", steps: 1 }],
  );
  expect(await service.findings(run.id)).toMatchObject([
    { type: "dead_tool_schema", severity: "info", evidence: { tools: ["refund"] } },
  ]);
});

test("a project's own price and window apply to its stored traces too, and to no other project", async () => {
  const { key } = await service.newKey("admin", "priced");
  const usage = { prompt_tokens: 9000, completion_tokens: 100, prompt_tokens_details: { cached_tokens: 4000 } };
  const run = new Run(newId()).step(messages, assistant("Hi"), { params: { model: "House-Model-7b" }, usage });
  await Promise.all([service.store(run.batch), service.store(run.batch, { key })]);
  const flagged = async (init) =>
    (await service.json("/v1/traces?has_anomalies=true", init)).traces.filter((each) => each.trace_id === run.id);
  expect(await flagged({ key })).toEqual([]);

  const setModels = (models) => service.send("PATCH", "/v1/projects/priced", { models }, { key });
  expect((await setModels({ x: { input: 1 } })).error.message).toContain("both input and output");
  await setModels({
    "*": { input: 9, output: 9 },
    " house-MODEL*": { input: 1, output: 2, cache_read: 0.5, context_window: 10_000 },
  });
  expect([await flagged({ key }), await flagged()]).toMatchObject([[{ total_cost_usd: 0.0072 }], []]);
  expect((await service.json(`/v1/traces/${run.id}/anomalies`, { key })).anomalies).toMatchObject([
    { type: "context_pressure", detail: expect.stringContaining("90%") },
  ]);
});

test("a 6 MB image in ten steps is stored once, comes back exactly, and is described and priced as an image", async () => {
  const image = Buffer.concat([
    Buffer.from(PNG, "base64"),
    createCipheriv("aes-128-ctr", Buffer.alloc(16), Buffer.alloc(16)).update(Buffer.alloc(4.5 * 2 ** 20)),
  ]);
  const history = [
    user([{ type: "image_url", image_url: { url: `data:image/png;base64,${image.toString("base64")}` } }]),
  ];
  const { key } = await service.newKey("admin", "images");
  const run = new Run(newId());
  for (let turn = 0; turn < 10; turn++) {
    await service.store({ steps: run.step(history, assistant(prose(turn))).steps.slice(-1) }, { key });
    history.push(assistant(prose(turn)), user("Go on."));
  }
  expect((await service.json("/v1/usage", { key })).projects[0].stored_bytes).toBeLessThan(1.2 * image.length);
  expect((await service.bytes(run.id, 9, "request", { key })).toString() === run.steps[9].request).toBe(true);
  const step = JSON.stringify(await service.json(`/v1/traces/${run.id}/steps/9`, { key }));
  expect(step).toMatch(
    new RegExp(`image/png, \\d+×\\d+, [\\d,]+ bytes, sha256 ${createHash("sha256").update(image).digest("hex")}`),
  );
  const { breakdown } = await service.json(`/v1/traces/${run.id}/tokens`, { key });
  expect(breakdown[0].estimated_unreported_tokens).toBe(85 + 170);
});
