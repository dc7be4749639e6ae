// A thumbs-down leads to its trace, from every way of giving one.
import { expect, test } from "vitest";
import { assistant, prose, Run, START, user } from "../support/chat.ts";
import { useCli } from "../support/cli.ts";
import { dumpDatabase } from "../support/dump.ts";
import { newId, useService } from "../support/service.ts";
import { signIn } from "../support/viewer.ts";

const service = useService();
const cli = useCli(service);

/** Two steps, analysed. Their content is large enough for R2, where reading it is counted. */
async function chat(agent_name = "support") {
  const opening = [user(prose("task", 20_000))];
  const run = new Run(newId())
    .step(opening, assistant("Yes"), { agent_name })
    .step([...opening, assistant("Yes"), user("More")], assistant("No"), { agent_name });
  await service.store(run.batch);
  await service.call("get_trace", { trace_id: run.id });
  return run.id;
}

const feedbackOn = async (trace_id) => (await service.call("get_trace", { trace_id })).feedback;
const listed = async (args) => (await service.call("list_traces", args)).traces;

test("it is shown, counted and listed by, and a repeat changes nothing", async () => {
  const agent_name = newId("agent");
  const [mixed, praised, remarked] = [await chat(agent_name), await chat(agent_name), await chat(agent_name)];
  await chat(agent_name);
  const feedback = [
    { trace_id: mixed, id: "a", step_id: "s0", score: 1, started_at: START + 1500 },
    { trace_id: mixed, id: "b", score: -0.5, comment: "Wrong order.", started_at: START + 9000 },
    { trace_id: praised, id: "a", score: 1, step_id: "never stored" },
    { trace_id: remarked, id: "a", comment: "Slow." },
  ];
  await service.store({ feedback });
  await service.store({ feedback: feedback.map((each) => ({ ...each, score: -1 })) });

  const idsWith = async (kind) => new Set((await listed({ agent_name, feedback: kind })).map((each) => each.trace_id));
  expect(await idsWith("negative")).toEqual(new Set([mixed]));
  expect(await idsWith("positive")).toEqual(new Set([mixed, praised]));
  expect(await idsWith("any")).toEqual(new Set([mixed, praised, remarked]));
  expect((await listed({ query: mixed }))[0].feedback).toEqual({ count: 2, negative: 1, mean_score: 0.25 });
  expect(await feedbackOn(mixed)).toEqual([
    { id: "a", started_at: "2026-12-01T09:00:01.500Z", step_id: "s0", step_index: 0, score: 1 },
    { id: "b", started_at: "2026-12-01T09:00:09.000Z", score: -0.5, comment: "Wrong order." },
  ]);
  expect((await service.call("get_project_stats", { group_by: "agent", agent_name })).groups).toMatchObject([
    { traces: 4, feedback: { count: 4, negative: 1, mean_score: 0.5 } },
  ]);
});

test("counting it reads no step, and changes nothing else of the trace", async () => {
  const trace_id = await chat();
  const [before] = await listed({ query: trace_id });
  const agents = await service.call("get_fleet_health");
  await service.counts();
  await service.store({ feedback: [{ trace_id, step_id: "s1", score: -1 }] });
  expect(await listed({ query: trace_id })).toEqual([
    { ...before, feedback: { count: 1, negative: 1, mean_score: -1 } },
  ]);
  expect((await service.counts()).r2ClassB).toBe(0);
  expect(await service.call("get_fleet_health")).toEqual(agents);
  await service.bytes(trace_id, 0);
  expect((await service.counts()).r2ClassB, "reading a step is counted").toBeGreaterThan(0);
});

test("it may arrive before its trace's steps", async () => {
  const run = new Run(newId()).step([user("Hi")], assistant("Yes"), { agent_name: "early" });
  await service.store({ feedback: [{ trace_id: run.id, step_id: "s0", score: -1 }] });
  expect(await listed({ query: run.id, feedback: "negative" })).toMatchObject([{ step_count: 0 }]);
  await service.store(run.batch);
  expect(await feedbackOn(run.id)).toMatchObject([{ step_index: 0 }]);
  const { groups } = await service.call("get_project_stats", { group_by: "agent", agent_name: "early" });
  expect(groups).toMatchObject([{ feedback: { negative: 1 } }]);
});

test.each([
  [{ score: 5 }, /score must be a number from -1 to 1/],
  [{ score: -1.01, comment: "Bad" }, /score must be a number from -1 to 1/],
  [{ score: "down" }, /score must be a number from -1 to 1/],
  [{}, /must have a score from -1 to 1, a comment, or both/],
  [{ score: null, comment: " " }, /must have a score from -1 to 1, a comment, or both/],
  [{ comment: "x".repeat(5001) }, /comment must have at most 5,000 characters/],
])("bad record %# is rejected with its cause, and costs no other", async (fields, message) => {
  const trace_id = newId();
  expect(
    await service.post({
      feedback: [
        { trace_id, ...fields },
        { trace_id, score: 0 },
      ],
    }),
  ).toMatchObject({
    accepted: 1,
    rejected: [{ path: "feedback[0]", code: "invalid_record", message: expect.stringMatching(message) }],
  });
});

test("a later request gives it through a new trace object, and not even a bad one disturbs the trace", async () => {
  const id = await chat();
  const before = await service.call("get_trace", { trace_id: id });
  const errors = [];
  const later = service.trace({
    id,
    agent: "web",
    metadata: { page: "rate" },
    redact: (text, where) => (where === "comment" ? text.replace("555-0100", "[PHONE]") : text),
    onError: ({ message }) => errors.push(message),
  });
  later.feedback({ score: -1, comment: "Call 555-0100", stepId: "s1", id: "vote" });
  later.feedback({ score: -1, id: "vote" });
  later.feedback({ score: 1, id: undefined });
  later.feedback({ score: 5 });
  later.feedback(undefined);
  expect(await later.flush()).toMatchObject({ sent: 3, failed: 2 });
  await later.flush();
  expect(errors).toEqual([expect.stringContaining("from -1 to 1"), expect.stringContaining("or both")]);
  const after = await service.call("get_trace", { trace_id: id });
  expect(after.feedback).toMatchObject([{ id: "vote", step_index: 1, comment: "Call [PHONE]" }, { score: 1 }]);
  expect({ ...after, feedback: [] }).toEqual(before);
});

test("the command gives it, and show and the viewer print it as captured text", async () => {
  const id = await chat();
  await cli.ok("feedback", id, "1", "--score", "-1", "--comment", "<b>Rude</b>\n\u001b[2J");
  await cli.ok("feedback", id, "--score", "0.5", "--key", (await service.newKey("ingest")).key);
  expect(await cli.ok("show", id)).toMatch(/^Feedback on step 1: -1 <b>Rude<\/b> \\\w+\[2J\nFeedback: \+0\.5$/m);
  expect(await cli.ok("traces", id, "--feedback", "negative")).toMatch(/FEEDBACK.* 1 negative/s);
  for (const flags of [[], ["--score", "2"], ["--score", "up"]])
    expect((await cli.run(["feedback", id, ...flags])).code).toBe(2);
  expect((await cli.run(["feedback", id, "9", "--score", "1"])).err).toMatch(/no step 9/);

  const headers = { cookie: await signIn(service, (await service.newKey("read")).key) };
  const page = async (path) => (await service.fetch(`/projects/default/${path}`, { key: null, headers })).text();
  expect(await page(`traces/${id}`)).toMatch(/&lt;b&gt;Rude.*steps\/s1">Step\s1/s);
  expect(await page(`traces?query=${id}`)).toContain("1 negative score");
});

test("it is exported and imported with its trace, and erased with it", async () => {
  const trace_id = await chat();
  const comment = "zqcommentzq";
  await service.store({
    feedback: [
      { trace_id, step_id: "s0", score: 0, comment },
      { trace_id, score: -1 },
    ],
  });
  const { key } = await service.newKey("admin", "copy");
  const body = (await service.exportParts(trace_id)).join("");
  for (let times = 0; times < 2; times++)
    expect(await service.json("/v1/import", { method: "POST", body, key })).toMatchObject({
      rejected: [],
      warnings: [],
    });
  expect((await service.json(`/v1/traces/${trace_id}`, { key })).feedback).toEqual(await feedbackOn(trace_id));

  expect(await dumpDatabase(service.db)).toContain(comment);
  for (const init of [{}, { key }]) await service.send("DELETE", `/v1/traces/${trace_id}`, undefined, init);
  expect(await dumpDatabase(service.db)).not.toContain(comment);
  expect((await service.post({ feedback: [{ trace_id, score: 1 }] })).rejected).toMatchObject([{ code: "erased" }]);
});
