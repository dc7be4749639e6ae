import { expect, test } from "vitest";
import { runSampleAgent } from "../../cli/sample/agent.ts";
import { INSTRUCTIONS } from "../../cli/sample/shop.ts";
import { fingerprint, record, traceTool } from "../../sdk/src/snapshot.ts";
import { assistant, calls, prose, result, Run, schema, user } from "../support/chat.ts";
import { loop, task } from "../support/loop.ts";
import { newId, OWNER_KEY, useService } from "../support/service.ts";

const service = useService();

async function compare(a, b, args = {}) {
  await Promise.all([service.store(a.batch), service.store(b.batch)]);
  return service.call("diff_traces", { baseline_id: a.id, current_id: b.id, ...args });
}

test("for the sample with a changed prompt, diff_traces names the changed call and the edit", async () => {
  const [good, again, bad] = [newId(), newId(), newId()];
  const edited = INSTRUCTIONS.replace("read the policy", "ask a manager");
  for (const [id, instructions] of [[good], [again], [bad, edited]])
    await runSampleAgent({ url: service.url, key: OWNER_KEY, id }, instructions);
  expect(await service.call("diff_traces", { baseline: good, current: again })).toMatchObject({
    status: "PASSED",
    first_divergence: null,
  });
  expect(await service.call("diff_traces", { baseline_id: good, current_id: bad })).toMatchObject({
    status: "TOOLS_CHANGED",
    removals: [{ step_index: 2, value: { name: "read_policy" } }],
    additions: expect.arrayContaining([
      expect.objectContaining({ step_index: 2, value: expect.objectContaining({ name: "open_ticket" }) }),
    ]),
    first_divergence: {
      current_step: 0,
      differences: [{ part: "system_prompt", diff: expect.stringMatching(/\[-read-\]\{\+ask\+\}/) }],
    },
  });
});

test.each([
  ["a tool result", { insert: (text, turn) => (turn === 2 ? "Not found" : text) }, 3, "tool_result"],
  [
    "a tool schema",
    { record: (turn) => (turn < 1 ? {} : { params: { tools: [schema("read", "Reads less.")] } }) },
    1,
    "tool_schema",
  ],
  ["a parameter", { record: () => ({ params: { tools: [schema("read")], temperature: 1 } }) }, 0, "parameter"],
])("contexts that part at %s are named, past a failed attempt", async (_name, shape, step, part) => {
  const baseline = loop();
  baseline.steps.unshift({ ...baseline.steps[0], step_id: "failed", started_at: 1e12, status: 500, response: "{}" });
  expect((await compare(baseline, loop(shape))).first_divergence).toMatchObject({
    baseline_step: step + 1,
    current_step: step,
    differences: [{ part }],
  });
});

function lookUps(cities, { recorded = true, error } = {}) {
  const call = calls(...cities.map((city) => [newId("call"), "weather", { city }]));
  const run = new Run(newId()).step([task], call);
  for (const city of recorded ? cities : [])
    run.tool("weather", { city }, { city, sunny: true }, { error: city === error ? "TypeError: down" : undefined });
  return run.step(
    [task, call, ...call.tool_calls.map(({ id }, at) => result(id, JSON.stringify({ sunny: true, city: cities[at] })))],
    assistant("Sunny"),
  );
}

test("a stored run is the snapshot that a test would record, whatever the order of its parallel calls", async () => {
  const weather = traceTool("weather", async ({ city }) => ({ city, sunny: true }));
  const local = await record(
    async () => (await Promise.all(["Oslo", "Rome"].map((city) => weather({ city }))), "Sunny"),
    { model: "gpt-4o", input: task.content },
  );
  for (const run of [lookUps(["Rome", "Oslo"]), lookUps(["Oslo", "Rome"], { recorded: false })]) {
    await service.store(run.batch);
    const { hash, normalized } = await service.call("normalize_trace", { trace_id: run.id });
    expect([hash, normalized]).toEqual([fingerprint(local), local]);
    expect((await service.call("diff_traces", { baseline: local, current_id: run.id })).same).toBe(true);
    expect((await service.call("validate_snapshot", { trace_id: run.id })).valid).toBe(true);
  }
});

test("a stored tool or run that newly fails is a regression", async () => {
  expect(await compare(lookUps(["Oslo"]), lookUps(["Oslo"], { error: "Oslo" }))).toMatchObject({
    status: "REGRESSION",
    changes: [{ path: "tools[0].error", step_index: 0, to: { name: "TypeError", message: "down" } }],
  });
  const died = lookUps(["Oslo"]);
  Object.assign(died.steps[1], { status: 500, response: { error: { message: "Overloaded" } } });
  expect((await compare(lookUps(["Oslo"]), died)).changes[0]).toMatchObject({ path: "error", status: "REGRESSION" });
});

test("tools that ran with no tool call from the model are a run's calls too", async () => {
  const run = (file) => new Run(newId()).step([user("Go")], assistant("cat it")).tool("shell", { file }, "text");
  expect((await compare(run("a"), run("b"))).changes).toMatchObject([{ path: "tools[0].args", to: { file: "b" } }]);
});

test("inline traces take agentsnap's arguments, as objects, arrays or JSON text", async () => {
  const tools = [{ name: "search", args: { q: 1 }, result_hash: "sha256:a" }];
  expect((await service.call("normalize_trace", { trace: tools, model: "m", input: { q: 1 } })).normalized).toEqual({
    version: 1,
    model: "m",
    input: { q: 1 },
    output: null,
    error: null,
    fingerprint: {},
    tools,
  });
  const args = { baseline: JSON.stringify({ tools }), current: [{ ...tools[0], result_hash: "sha256:b" }] };
  expect((await service.call("diff_traces", args)).status).toBe("OUTPUT_DRIFT");
  expect(
    await service.send("POST", "/v1/snapshots/diff", { ...args, ignore_paths: ["tools[].result_hash"] }),
  ).toMatchObject({ same: true });
  expect(await service.call("validate_snapshot", { snapshot: { tools } })).toMatchObject({
    valid: false,
    issue_count: 2,
  });
});

test.each([
  [{ baseline: { tools: [{ args: 1 }] }, current: [] }, /baseline .* tools\[0\]\.name is missing/],
  [{ baseline: '{"tools": [}', current: [] }, /baseline is not valid JSON/],
  [{ baseline: [], current: [], ignore_paths: ["tools[x]"] }, /Ignore path 0 .* character 6/],
  [{ baseline: [] }, /one of current and current_id/],
])("diff_traces refuses %j, and says where", async (args, message) => {
  await expect(service.call("diff_traces", args)).rejects.toThrow(message);
});

test("a large diff is paged under the cap, and every change is on one page", async () => {
  const run = (salt) =>
    Array.from({ length: 400 }, (_, n) => ({ name: `t${n}`, args: prose(salt + n, n === 7 ? 90_000 : 300) }));
  const pages = await service.pages("diff_traces", {
    baseline: run("a"),
    current: [...run("b"), { name: "new", args: 1 }],
  });
  expect(pages.length).toBeGreaterThan(5);
  expect([
    new Set(pages.flatMap((page) => page.changes.map(({ path }) => path))).size,
    pages.flatMap((page) => page.additions).length,
  ]).toEqual([401, 1]);
});

test("a call that fails for good is the run's error, in whichever agent, and a tool's own retry is one call", async () => {
  const handed = (record) =>
    lookUps(["Oslo"]).step([user(prose("write it up"))], assistant("Done"), { agent_name: "writer", ...record });
  expect((await compare(handed({}), handed({ status: 500 }))).status).toBe("REGRESSION");
  const flaky = lookUps(["Oslo"]);
  flaky.tool_calls.unshift({ ...flaky.tool_calls[0], id: "a", error: "timeout" });
  expect((await compare(lookUps(["Oslo"]), flaky)).status).toBe("PASSED");
});

test("sub-agents that overlap in time may start in either order", async () => {
  const team = (...names) =>
    names.reduce(
      (run, name) =>
        run.step([user(name)], calls([name, name, {}]), { agent_name: name, ended_at: "2026-12-01T10:00:00Z" }),
      new Run(newId()),
    );
  expect((await compare(team("search", "read"), team("read", "search"), { ignore_paths: ["input"] })).status).toBe(
    "PASSED",
  );
});
