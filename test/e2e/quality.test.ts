import { expect, test } from "vitest";
import { assistant, calls, result, Run, schema, system, user } from "../support/chat.ts";
import { about } from "../support/lens.ts";
import { newId, useService } from "../support/service.ts";

const service = useService();
const [rules, task] = [system(about("rules", 0)), user(about("work", "task"))];

function working({ send = (messages) => messages, record = {}, at } = {}) {
  const [run, messages] = [new Run(newId(), at), [rules, task]];
  for (let turn = 0; turn < 8; turn++) {
    const call = calls([`c${turn}`, "read", { why: about("work", turn) }]);
    run.step(send(messages, turn), call, { params: { tools: [schema("read")] }, ...record });
    messages.push(call, result(`c${turn}`, about("work", `found ${turn === 4 ? 1 : turn}`).repeat(3)));
  }
  return run;
}

async function ask(tool, run, args = {}, more = {}) {
  await service.store({ ...run.batch, ...more });
  return service.call(tool, { trace_id: run.id, ...args });
}

test("a step is assessed against the model's window, its reported size and the first request", async () => {
  expect(
    await ask("assess_context", working({ record: { usage: { prompt_tokens: 64_000 } } }), { step_index: 7 }),
  ).toMatchObject({
    capacity: 128_000,
    tokens: 64_000,
    utilization: 0.5,
    task: expect.stringContaining(task.content.slice(0, 50)),
    scores: { coherence: 1, relevance: 1, continuity: 1 },
    patterns: [],
  });
});

test("continuity comes from what earlier steps lost, and the task is still the one that was dropped", async () => {
  const run = working({ send: (messages, turn) => (turn < 3 ? messages : messages.toSpliced(1, 1)) });
  const [before, at, after] = [
    await ask("assess_context", run, { step_index: 2 }),
    await ask("assess_context", run, { step_index: 3 }),
    await ask("assess_context", run),
  ];
  expect(
    [before, at, after].map(({ patterns }) => patterns.map(({ name, severity }) => `${name} ${severity}`)),
  ).toEqual([[], ["collapse warning"], ["collapse watch"]]);
  expect(after.task).toBe(before.task);
});

test("an unknown window is unknown, and a plan then needs a target", async () => {
  const run = working({ record: { params: { model: "our-own" } } });
  expect(await ask("assess_context", run)).toMatchObject({
    capacity: null,
    utilization: null,
    notes: expect.arrayContaining([expect.stringContaining("Give capacity")]),
  });
  await expect(ask("plan_eviction", run)).rejects.toThrow(/Give capacity, or target_tokens/);
});

test("a plan offers a call with its result, repeats first, and never instructions, tagged content or the newest turn", async () => {
  const run = working();
  const tags = [{ trace_id: run.id, label: "keep", texts: [about("work", "found 0")] }];
  expect(
    (await ask("plan_eviction", run, { target_tokens: 10, strategy: "erosion" }, { tags })).candidates,
  ).toMatchObject([{ paths: ["messages[10]", "messages[11]"] }]);
  const all = await ask("plan_eviction", run, { target_utilization: 0 });
  expect(all).toMatchObject({
    target_met: false,
    notes: expect.arrayContaining([expect.stringContaining("cannot be met")]),
  });
  const offered = all.candidates.flatMap(({ paths }) => paths.map((path) => Number(/\d+/.exec(path))));
  expect([offered.at(-1), offered.toSorted((a, b) => a - b)]).toEqual([1, [1, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13]]);
});

test("fleet health ranks agents over a period, with their worst traces, from summaries alone", async () => {
  const { key } = await service.newKey("admin", "fleet");
  const record = (agent_name, prompt_tokens, cached_tokens) => ({
    agent_name,
    usage: { prompt_tokens, completion_tokens: 0, prompt_tokens_details: { cached_tokens } },
  });
  const bad = working({
    record: record("forgetful", 1000, 900),
    send: (messages) => [rules, ...messages.slice(1).slice(-4)],
  });
  const others = [
    working({ record: record("forgetful", 1000, 900) }),
    working({ record: record("costly", 50_000, 0) }),
    working({ record: record("retired", 1000, 0), at: Date.parse("2026-01-01") }),
  ];
  for (const run of [bad, ...others]) await service.store(run.batch, { key });
  const health = (query = "") => service.json(`/v1/agents?since=2026-11-01${query}`, { key });
  await health();
  // With the content gone, only the summaries can answer.
  await service.db.prepare("DELETE FROM packs WHERE id >> 20 IN (SELECT id FROM traces WHERE project = 'fleet')").run();
  expect(await health()).toMatchObject({
    trace_count: 3,
    agents: [
      {
        agent_name: "forgetful",
        traces: 2,
        steps: 16,
        traces_with_findings: 1,
        findings: [{ type: "dropped_message", traces: 1 }],
        patterns: [{ name: "collapse", traces: 1 }],
        cache_hit_rate: 0.9,
        worst_traces: [{ trace_id: bad.id, step_index: 7 }, {}],
      },
      { agent_name: "costly", cost_usd: 1, cache_hit_rate: 0 },
    ],
  });
  for (const ranking of ["cost", "cache"])
    expect((await health(`&rank_by=${ranking}`)).agents[0].agent_name).toBe("costly");
});

test("a step that cannot be read says why", async () => {
  await expect(ask("assess_context", new Run(newId()).step([], assistant("Hi"), { request: "?" }))).rejects.toThrow(
    /not JSON/,
  );
});
