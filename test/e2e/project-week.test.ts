// The questions of a team lead, on a week with a bad release in it. Each takes one call.
import { beforeAll, describe, expect, test } from "vitest";
import { assistant, prose, Run, system, user } from "../support/chat.ts";
import { newId, sharedDatabases, useService } from "../support/service.ts";
import { BAD_DAY, DAY_MS, supportChat, together, week } from "../support/week.ts";

const START = Math.floor(Date.now() / DAY_MS - 8) * DAY_MS;
const dateOf = (day) => new Date(START + day * DAY_MS).toISOString().slice(0, 10);

describe.each([1, 3])("on %i databases", (count) => {
  const service = useService({ databases: sharedDatabases(count) });
  beforeAll(() => service.store(together(week(START))));

  async function ask(tool, args) {
    const answer = await service.call(tool, args);
    expect(Buffer.byteLength(JSON.stringify(answer))).toBeLessThan(4000);
    expect(answer).toMatchObject({ next_cursor: null });
    return answer;
  }
  const listed = async (args) => (await service.call("list_traces", { limit: 200, ...args })).traces;

  test("the top problems and their cost", async () => {
    const { problems, trend_from } = await ask("list_problems", { since: "30d" });
    expect(trend_from).toBe(dateOf(0));
    expect(problems).toMatchObject([
      {
        type: "truncation",
        severity: "high",
        status: "open",
        agent_name: "support",
        tool: "read_policy",
        traces: 18,
        share: 0.429,
        trend: [0, 0, 0, 0, 6, 6, 6],
        first_seen: expect.stringContaining(dateOf(BAD_DAY)),
        first_version: "1.1",
        affected_cost_usd: 0.3636,
        example: { trace_id: "chat-41", step_index: 1 },
      },
      { type: "dead_tool_schema", tool: "send_fax", traces: 42, wasted_tokens: expect.any(Number) },
    ]);
    const [{ problem_id }] = problems;
    expect(await listed({ problem_id })).toHaveLength(18);
    expect(await listed({ finding_type: "truncation", version: "1.1", metadata: { customer: "c_3" } })).toHaveLength(6);
    expect((await service.call("explain_trace", { trace_id: "chat-30" })).causes).toMatchObject([
      { problem_id, problem_traces: 18 },
    ]);
    const [lastDay] = (await ask("list_problems", { since: dateOf(6), problem_id })).problems;
    expect(lastDay).toMatchObject({
      traces: 6,
      share: 1,
      first_seen: problems[0].first_seen,
      more_examples: { length: 4 },
    });
  });

  test("whether the release made things worse", async () => {
    expect((await ask("get_project_stats", { group_by: "version" })).groups).toMatchObject([
      { key: "1.1", traces: 18, steps: 36, traces_with_findings: 18, mean_latency_ms: 500, failed_calls: 0 },
      { key: "1.0", traces: 24, steps: 48, traces_with_findings: 0 },
    ]);
  });

  test("which prompt changed, when and how", async () => {
    const { versions } = await ask("list_prompt_versions", { agent_name: "Support" });
    expect(versions).toMatchObject([
      {
        releases: ["1.1"],
        traces: 18,
        first_seen: expect.stringContaining(dateOf(BAD_DAY)),
        example: { trace_id: "chat-24", step_index: 0 },
        change: { from_prompt_id: versions[1].prompt_id, diff: expect.stringMatching(/^\[-Never.*\{\+Keep[^\n]*$/) },
      },
      { releases: ["1.0"], traces: 24 },
    ]);
    const { groups } = await ask("get_project_stats", { group_by: "prompt" });
    expect(groups.map(({ key }) => key)).toEqual(versions.map(({ prompt_id }) => prompt_id));
  });

  test("which customer costs most, and the sums are those of the traces", async () => {
    const { groups } = await ask("get_project_stats", { group_by: "metadata.customer", sort_by: "cost" });
    expect(groups.map(({ key }) => key)).toEqual(["c_3", "c_1", "c_2"]);
    const traces = await listed({ query: "c_3" });
    expect(groups[0].total_tokens).toBe(traces.reduce((sum, trace) => sum + trace.total_tokens, 0));
    expect(groups[0].cost_usd).toBeCloseTo(
      traces.reduce((sum, trace) => sum + trace.total_cost_usd, 0),
      8,
    );
  });

  test("groups are paged, and the filters hold", async () => {
    const args = { group_by: "day", metadata: { customer: "C_1" }, until: dateOf(5), since: "9d", max_bytes: 2000 };
    const pages = await service.pages("get_project_stats", args);
    expect(pages.length).toBeGreaterThan(1);
    expect(pages.flatMap((page) => page.groups).map(({ key, traces }) => [key, traces])).toEqual(
      [5, 4, 3, 2, 1, 0].map((day) => [dateOf(day), 2]),
    );
  });

  test("a muted problem is listed last, and a resolved one regresses only by a later step", async () => {
    const [{ problem_id }] = (await service.call("list_problems")).problems;
    const set = (status, id = problem_id) => service.send("PATCH", `/v1/problems/${id}`, { status });
    const statusNow = async () => (await service.call("list_problems", { problem_id })).problems[0].status;
    const twoFaults = supportChat("two-faults", START, { isFaulty: true });
    twoFaults.steps[1].status = 500;
    await service.store(twoFaults.batch);

    await set("muted");
    expect((await service.call("list_problems")).problems.map((problem) => problem.problem_id)).not.toContain(
      problem_id,
    );
    expect((await service.call("explain_trace", { trace_id: "two-faults" })).causes).toMatchObject([
      { type: "model_error" },
      { problem_id, problem_status: "muted" },
    ]);
    await set("resolved");
    await service.store(supportChat("arrives-late", Date.now() - 60_000, { version: "1.1" }).batch);
    expect(await statusNow()).toBe("resolved");
    await service.store(supportChat("returns", Date.now(), { version: "1.2" }).batch);
    expect(await statusNow()).toBe("regressed");
    await set("open");
    expect(await statusNow()).toBe("open");
    expect([(await set("muted", "0123456789ab")).status, (await set("ignored")).status]).toEqual([404, 400]);
  });
});

describe("in a project of its own", () => {
  const service = useService();
  async function project(...batches) {
    const { key } = await service.newKey("admin", newId("project"));
    for (const batch of batches) await service.store(batch, { key });
    return (path) => service.json(`/v1/${path}`, { key });
  }

  test("a conversation that spans a deploy is in both releases, under each of its values", async () => {
    const run = new Run("long", START);
    const messages = [system(prose("rules")), user(prose("task"))];
    run.step(messages, assistant(prose(1)), { agent_version: "1.0", metadata: { plan: "free", customer: "c_9" } });
    run.wait(DAY_MS).step([...messages, assistant(prose(1)), user("More")], assistant("Done"), {
      agent_version: "1.1",
      metadata: { plan: "paid" },
    });
    const get = await project({ steps: [run.steps[0]] }, { steps: [run.steps[1]] });
    const filters = [
      `metadata={"plan":"paid"}`,
      `metadata={"plan":"free"}`,
      "query=paid",
      "version=1.0",
      "version=1.1",
      `since=${dateOf(0)}&started_before=${dateOf(0)}`,
    ];
    for (const filter of filters) expect((await get(`traces?${filter}`)).traces, filter).toHaveLength(1);
    expect((await get(`traces?started_before=${dateOf(-1)}`)).traces).toEqual([]);
    const stepsBy = async (group) =>
      (await get(`stats?group_by=${group}`)).groups.map(({ key, steps }) => `${key} ${steps}`);
    expect(await stepsBy("version")).toEqual(["1.1 1", "1.0 1"]);
    expect(await stepsBy("metadata.plan")).toEqual(["free 1", "paid 1"]);
    expect(await stepsBy("metadata.customer")).toEqual(["c_9 2"]);
  });

  test("prompts that differ by a slot that is not recognised are one, and an edited number is a new prompt", async () => {
    const chat = (text, agent_name) =>
      new Run(newId(), START).step([system(text), user("Hi")], assistant("Yes"), { agent_name });
    const get = await project(
      together(["Ghent", "Lyon", "Porto"].map((city) => chat(`Recommend dishes from ${city} only.`, "cook"))),
      together([50, 50, 100].map((limit) => chat(`Refund at most ${limit} euros.`, "clerk"))),
    );
    expect((await get("prompts?agent_name=cook")).versions).toMatchObject([{ traces: 3 }]);
    expect((await get("prompts?agent_name=clerk")).versions).toHaveLength(2);
  });

  test("a prefix that differs in each session is found once a second session misses the first one's cache", async () => {
    const session = (id, at, folder) =>
      new Run(id, at).step(
        [system(`Keep notes in /notes/${folder}.\n${prose("rules", 9000)}`), user(prose(id))],
        assistant("Yes"),
        {
          usage: { prompt_tokens: 3000, completion_tokens: 1, prompt_tokens_details: { cached_tokens: 0 } },
        },
      ).batch;
    const causesOf = async (get, id) => (await get(`traces/${id}/explanation`)).causes.map(({ cause }) => cause);
    const close = await project(session("a", START, "65cbb1497edc"), session("b", START + 10_000, "d34beeb70cdd"));
    expect([await causesOf(close, "b"), await causesOf(close, "a")]).toEqual([["session_prefix"], []]);
    expect((await close("problems")).problems).toMatchObject([{ cause: "session_prefix", traces: 2 }]);

    const farApart = await project(session("a", START, "65cbb1497edc"), session("b", START + DAY_MS, "d34beeb70cdd"));
    const alike = await project(session("a", START, "65cbb1497edc"), session("b", START + 10_000, "65cbb1497edc"));
    for (const get of [farApart, alike])
      expect([await causesOf(get, "b"), (await get("problems")).problems]).toEqual([[], []]);
  });

  test("a bad grouping or duration gets a message that lists the valid ones", async () => {
    const get = await project();
    expect((await get("stats?group_by=customer")).error.message).toMatch(
      /version, day, agent, model, prompt, or metadata\.KEY/,
    );
    expect((await get("problems?since=2M")).error.message).toMatch(/s, m, h, d or w/);
    for (const since of ["7d", "7D", "7 days", "36h", "90 min", "1w"])
      expect((await get(`problems?since=${since}`)).status).toBe(200);
  });
});
