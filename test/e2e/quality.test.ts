import { expect, test } from "vitest";
import { assistant, calls, prose, result, Run, schema, system, user } from "../support/chat.ts";
import { about } from "../support/lens.ts";
import { newId, useService } from "../support/service.ts";
import { RULES, shopChat, TASK } from "../support/shop-chat.ts";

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
  const answer = await service.call(tool, { trace_id: run.id, ...args });
  await service.checkParsed(run.id);
  return answer;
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
  ).toMatchObject([{ paths: ["messages[4]", "messages[5]"] }]);
  const all = await ask("plan_eviction", run, { target_utilization: 0 });
  expect(all).toMatchObject({
    target_met: false,
    notes: expect.arrayContaining([expect.stringContaining("cannot be met")]),
  });
  const offered = all.candidates.flatMap(({ paths }) => paths.map((path) => Number(/\d+/.exec(path))));
  expect(offered.toSorted((a, b) => a - b)).toEqual([4, 5, 6, 7, 8, 9, 10, 11, 12, 13]);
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

const turns = (count) => Array.from({ length: count }, (_, at) => (at % 2 ? assistant : user)(about("work", at)));
const posted = (url, request) => new Run(newId()).step([], undefined, { url, request: JSON.stringify(request) });
const everything = async (run, args = {}) =>
  (await ask("plan_eviction", run, { target_tokens: 1e6, ...args })).candidates.map(({ paths }) => paths.join(" "));

test("the first request goes last under any task, and the newest turn stays behind a closing note", async () => {
  const messages = [task, ...turns(4).slice(1, 3), calls(["c", "read", {}]), result("c", "Found"), system("Be brief.")];
  expect(await everything(new Run(newId()).step(messages), { task: about("work", 1) })).toEqual([
    "messages[1]",
    "messages[0]",
  ]);
});

test("a plan leaves a conversation that its provider takes", async () => {
  const anthropic = posted("https://api.anthropic.com/v1/messages", {
    model: "claude-sonnet-4-5",
    messages: [
      ...turns(3),
      assistant([{ type: "tool_use", id: "c", name: "read", input: {} }]),
      user([
        { type: "tool_result", tool_use_id: "c", content: "Found" },
        { type: "text", text: "Now undo it." },
      ]),
      assistant("Undoing"),
    ],
  });
  expect(await everything(anthropic)).toEqual(["messages[1]"]);
  const bedrock = posted("https://bedrock-runtime.us-east-1.amazonaws.com/model/m/converse", {
    messages: turns(7).map(({ role, content }) => ({ role, content: [{ text: content }] })),
  });
  expect((await everything(bedrock)).sort()).toEqual(["messages[1] messages[2]", "messages[3] messages[4]"]);
});

test("reasoning items are no repeats, and the provider's compaction is not offered", async () => {
  const reasoning = (at) => ({ type: "reasoning", summary: [{ type: "summary_text", text: prose(at, 3000) }] });
  const input = turns(7).flatMap((turn, at) => (at % 2 ? [reasoning(at), turn] : turn));
  const run = posted("https://api.openai.com/v1/responses", {
    model: "gpt-5",
    input: [{ type: "compaction", encrypted_content: "gAAAAAB" }, ...input],
  });
  expect((await ask("assess_context", run)).scores.density).toBeGreaterThan(0.95);
  expect(await everything(run)).not.toContain("input[0]");
});

test("images are not read as words", async () => {
  const image = (at) => user([{ type: "image_url", image_url: { url: `https://example.com/a/b/c/d/e/f/${at}.png` } }]);
  const run = new Run(newId()).step(turns(8).map((turn, at) => (at > 0 && at % 2 === 0 ? image(at) : turn)));
  const { scores } = await ask("assess_context", run);
  expect([scores.coherence, scores.density > 0.95]).toEqual([1, true]);
});

test("a reported input of 0 tokens is not believed", async () => {
  expect((await ask("assess_context", working({ record: { usage: { prompt_tokens: 0 } } }))).tokens).toBeGreaterThan(0);
});

test("history that comes back is no longer lost", async () => {
  const run = working({ send: (messages, turn) => (turn === 5 ? [rules, ...messages.slice(-2)] : messages) });
  expect((await ask("assess_context", run, { step_index: 5 })).scores.continuity).toBeLessThanOrEqual(0.5);
  expect((await ask("assess_context", run)).scores.continuity).toBe(1);
});

test("a system prompt that comes back does not make good a lost request", async () => {
  const run = working({ send: (all, turn) => (turn < 3 ? all : [...(turn > 4 ? [rules] : []), ...all.slice(2)]) });
  expect((await ask("assess_context", run)).patterns).toMatchObject([{ name: "collapse" }]);
});

test("dropping a greeting is no collapse", async () => {
  const greeting = [user("Hi"), assistant("Hello! How can I help?")];
  const run = working({ send: (all, turn) => (turn < 7 ? all.toSpliced(1, 0, ...greeting) : all) });
  expect((await ask("assess_context", run)).patterns).toEqual([]);
});

test("a summary as long as what it stands for loses nothing", async () => {
  const run = new Run(newId()).step([rules, ...turns(3)], assistant("Done"));
  const summary = `Summary of the conversation: ${about("work", 0)} ${prose("summary", 1200)}`;
  run.step([rules, user(summary), user("Go on")], assistant("Yes"));
  expect((await ask("assess_context", run)).scores.continuity).toBe(1);
});

test("fleet health does not rank on the chance scores of short calls, and says what costs leave out", async () => {
  const { key } = await service.newKey("admin", "short");
  const usage = { prompt_tokens: 1000, completion_tokens: 0 };
  const run = new Run(newId()).step([task], assistant(prose("answer")), { usage });
  run.step([task, assistant(prose("answer")), user(prose("next"))], assistant("Done"));
  await service.store(run.batch, { key });
  expect((await service.json("/v1/agents", { key })).agents).toMatchObject([
    { quality: 1, cost_usd: 0.0025, steps_without_cost: 1 },
  ]);
});

test("the fleet view and assess_context give a trace one score, and findings rank before scores", async () => {
  const { key } = await service.newKey("admin", "ranks");
  const titled = shopChat().step([system("Give a title."), user(prose("chat"))], assistant("A walk"));
  const trimmed = shopChat({ send: (messages) => [RULES, TASK, ...messages.slice(2).slice(-3)] });
  const failed = shopChat({ turns: 1, record: { status: 400 } });
  for (const run of [failed, titled, trimmed]) await service.store(run.batch, { key });
  const [{ worst_traces: worst }] = (await service.json("/v1/agents", { key })).agents;
  expect(worst.map(({ trace_id }) => trace_id)).toEqual([failed.id, trimmed.id, titled.id]);
  for (const { trace_id, quality, step_index } of worst) {
    const assessed = await service.json(`/v1/traces/${trace_id}/steps/latest/quality`, { key });
    expect(assessed).toMatchObject({ composite: quality, step_index });
  }
});
