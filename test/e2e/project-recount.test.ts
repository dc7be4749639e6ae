// A project's figures equal a recount from its traces, whatever has happened to them. SEEDS=1-50 tries more histories.
import { expect, test } from "vitest";
import { calls, prose, result, Run, schema, system, user } from "../support/chat.ts";
import { dumpDatabase } from "../support/dump.ts";
import { randomOf, seeds } from "../support/random.ts";
import { sharedDatabases, useService } from "../support/service.ts";
import { DAY_MS } from "../support/week.ts";

const DATABASES = sharedDatabases(2);
const service = useService({ databases: DATABASES });
const START = Math.floor(Date.now() / DAY_MS - 5) * DAY_MS;
const TRACES = 8;
const ROUNDS = 6;
const RETENTION_DAYS = 30;

const sum = (items, of) => items.reduce((total, item) => total + of(item), 0);
const distinct = (items, of) => new Set(items.map(of)).size;

/** A word that only one trace has. It has no digit, so that it is not folded as an id. */
const wordOf = (seed, number) => `zq${`${seed}x${number}`.replaceAll(/\d/g, (digit) => "abcdefghij"[digit])}zq`;

/** A tool loop that may span hours, days, releases and customers. Gives its records, each with the name of its list. */
function recordsOf(id, word, random) {
  const run = new Run(id, START + random.below(DAY_MS));
  const [agent_name, isOwn] = [random.pick(["support", "sales"]), random.chance(0.6)];
  const tool = isOwn ? word : "lookup";
  const messages = [system(isOwn ? `${word} ${prose("rules")}` : prose("rules")), user(prose(id))];
  for (let turn = 0; turn < 5; turn++) {
    const [call, output] = [calls([`c${turn}`, tool, { turn }]), prose(`${id} ${turn}`, 700)];
    run.step(messages, call, {
      agent_name,
      agent_version: random.pick(["1.0", "1.1"]),
      metadata: { customer: random.pick(["c_1", "c_2", "c_3"]) },
      params: { model: random.pick(["gpt-4o", "our-own"]), tools: [schema(tool)] },
      usage: random.chance(0.8) ? { prompt_tokens: 1000 + random.below(1000), completion_tokens: 10 } : undefined,
    });
    run.tool(tool, { turn }, output).wait(random.pick([0, 0, 3_600_000, DAY_MS / 2]));
    messages.push(call, result(`c${turn}`, random.chance(0.25) ? output.slice(0, 200) : output));
  }
  const feedback = [0, 1].map((at) => ({ trace_id: id, id: `f${at}`, score: random.pick([-1, 1]), comment: word }));
  return Object.entries({ ...run.batch, feedback }).flatMap(([list, records]) =>
    records.map((record) => ({ list, record })),
  );
}

/** How a posted step is grouped. */
const GROUPINGS = {
  version: (step) => step.agent_version,
  day: (step) => step.started_at.slice(0, 10),
  agent: (step) => step.agent_name,
  model: (step) => JSON.parse(step.request).model,
  "metadata.customer": (step) => step.metadata.customer,
};
const tokensOf = ({ response }) => {
  const { usage } = JSON.parse(response);
  return usage ? usage.prompt_tokens + usage.completion_tokens : 0;
};

/** `posted` are the records of the traces that are kept. The project is asked first, so it has to catch up by itself. */
async function expectRecount(get, posted) {
  const { steps = [], feedback = [] } = Object.groupBy(posted, ({ list }) => list);
  const allSteps = steps.map(({ record }) => record);
  const { problems } = await get("problems");
  for (const [name, keyOf] of Object.entries(GROUPINGS)) {
    const { groups } = await get(`stats?group_by=${name}`);
    const recount = [...Map.groupBy(allSteps, keyOf)].map(([key, ofKey]) => [
      key,
      [distinct(ofKey, (step) => step.trace_id), ofKey.length, sum(ofKey, tokensOf)],
    ]);
    expect(
      new Map(groups.map((group) => [group.key, [group.traces, group.steps, group.total_tokens ?? 0]])),
      name,
    ).toEqual(new Map(recount));
  }

  const traces = (await get("traces")).traces.filter((trace) => trace.step_count > 0);
  const { groups } = await get("stats?group_by=agent");
  const counted = feedback.filter(({ record }) => traces.some((trace) => trace.trace_id === record.trace_id));
  expect(sum(groups, (group) => group.cost_usd ?? 0)).toBeCloseTo(
    sum(traces, (trace) => trace.total_cost_usd ?? 0),
    7,
  );
  expect(sum(groups, (group) => group.steps_without_cost ?? 0)).toBe(
    sum(traces, (trace) => trace.steps_without_cost ?? 0),
  );
  expect(sum(groups, (group) => group.traces_with_findings)).toBe(sum(traces, (trace) => Number(trace.has_anomalies)));
  expect(sum(groups, (group) => group.feedback?.count ?? 0)).toBe(counted.length);
  const disliked = feedback.filter(({ record }) => record.score < 0);
  expect((await get("traces?feedback=negative")).traces).toHaveLength(
    distinct(disliked, ({ record }) => record.trace_id),
  );

  const byPrompt = Map.groupBy(allSteps, (step) => JSON.parse(step.request).messages[0].content);
  expect((await get("prompts")).versions.map((version) => `${version.traces} ${version.steps}`).sort()).toEqual(
    [...byPrompt.values()]
      .map((ofPrompt) => `${distinct(ofPrompt, (step) => step.trace_id)} ${ofPrompt.length}`)
      .sort(),
  );

  const shown = [];
  for (const { trace_id } of traces) {
    const { causes } = await get(`traces/${trace_id}/explanation`);
    for (const id of new Set(causes.map((cause) => cause.problem_id))) shown.push({ id, trace_id });
  }
  const byProblem = Map.groupBy(shown, ({ id }) => id);
  expect(new Map(problems.map((problem) => [problem.problem_id, problem.traces]))).toEqual(
    new Map([...byProblem].map(([id, ofProblem]) => [id, ofProblem.length])),
  );
  for (const [id, ofProblem] of byProblem) {
    const listed = (await get(`traces?problem_id=${id}`)).traces;
    expect(new Set(listed.map((trace) => trace.trace_id))).toEqual(new Set(ofProblem.map((each) => each.trace_id)));
  }
  return problems.length;
}

test.each(seeds(1, 2))("history %i", async (seed) => {
  const random = randomOf(seed);
  const project = `history-${seed}`;
  const { key } = await service.newKey("admin", project);
  const change = (settings) => service.send("PATCH", `/v1/projects/${project}`, settings);
  await change({ retention_days: RETENTION_DAYS });
  async function get(path) {
    const answer = await service.json(`/v1/${path}${path.includes("?") ? "&" : "?"}max_bytes=1000000`, { key });
    expect([answer.status, answer.analysis, answer.next_cursor], path).toEqual([200, undefined, null]);
    return answer;
  }
  const databases = await Promise.all(DATABASES.map((binding) => service.mf.getD1Database(binding)));

  const words = new Map(Array.from({ length: TRACES }, (_, number) => [`t${number}`, wordOf(seed, number)]));
  // Each record comes in any round, so most steps are late, and many findings are made and then retracted.
  let records = [...words]
    .flatMap(([id, word]) => recordsOf(id, word, random))
    .map((each) => ({ ...each, round: random.below(ROUNDS) }));

  const erase = (id) => service.send("DELETE", `/v1/traces/${id}`, undefined, { key });
  async function expire(id) {
    const sql = "UPDATE traces SET received_at = ?1, updated_at = ?1 WHERE project = ?2 AND trace_id = ?3";
    for (const db of databases)
      await db
        .prepare(sql)
        .bind(Date.now() - (RETENTION_DAYS + 1) * DAY_MS, project, id)
        .run();
    await service.cron();
  }

  const goneWords = [];
  let problemsSeen = 0;
  for (let round = 0; round < ROUNDS; round++) {
    const due = Object.entries(
      Object.groupBy(
        records.filter((each) => each.round === round),
        ({ list }) => list,
      ),
    );
    await service.store(Object.fromEntries(due.map(([list, all]) => [list, all.map(({ record }) => record)])), { key });
    if (random.chance(0.3)) await service.cron(60_000);
    // New prices have every trace analysed again.
    if (round % 2 === 1) await change({ models: { "our-own": { input: round, output: 2 } } });
    if (round >= 2) {
      const { trace_id: id } = random.pick(records.filter((each) => each.round <= round)).record;
      await (round % 2 === 0 ? erase(id) : expire(id));
      records = records.filter(({ record }) => record.trace_id !== id);
      goneWords.push(words.get(id));
    }
    problemsSeen += await expectRecount(
      get,
      records.filter((each) => each.round <= round),
    );
    const answers = JSON.stringify([await get("problems?status=all"), await get("prompts")]);
    const stored = (await Promise.all(databases.map(dumpDatabase))).join();
    expect(goneWords.filter((word) => answers.includes(word) || stored.includes(word))).toEqual([]);
    if (round === 1) expect(answers, "a trace's own word shows while it is kept").toContain("zq");
  }
  expect(problemsSeen).toBeGreaterThan(0);
});
