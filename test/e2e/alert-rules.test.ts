// What sets off an alert, and what does not. There is no queue here, so the cron trigger does it all, at the time it is given.
import { expect, test } from "vitest";
import { chats, MINUTE_MS, newProject } from "../support/alerts.ts";
import { assistant, prose, Run, system, user } from "../support/chat.ts";
import { newId, useService } from "../support/service.ts";
import { DAY_MS, week } from "../support/week.ts";

const service = useService();
const settle = () => service.cron(MINUTE_MS);
const HOUR_MS = 60 * MINUTE_MS;

const failedCall = (agoMs, record = {}) =>
  new Run(newId(), Date.now() - agoMs).step([user("Hi")], undefined, { status: 500, ...record });

test("a healthy week gives no alert, and a bad release one, once it has settled", async () => {
  const { project, store, addAlert, problems } = await newProject(service);
  const alert = await addAlert();
  await store(week(Date.now() - 7 * DAY_MS, { hasBadRelease: false, chatsADay: 3 }), chats(12, "1.0"));
  await settle();
  expect(alert.messages()).toEqual([]);

  await store(chats(4, "1.1"));
  await service.cron();
  expect(alert.messages()).toEqual([]);
  await Promise.all([settle(), settle(), settle()]);
  await store(chats(4, "1.1"));
  await settle();

  const [{ problem_id, title }] = await problems();
  const url = `${service.url}/projects/${project}/problems/${problem_id}`;
  expect(alert.messages()).toEqual([
    {
      type: "new_problem",
      timestamp: expect.any(String),
      text: [
        `New problem in \`${project}\`: A tool's result is cut before the model sees it.`,
        "`truncation`, severity high, agent `support`, release `1.1`, 4 traces in the last hour.",
        url,
      ].join("\n"),
      data: {
        alert_id: alert.id,
        project,
        url,
        problem_id,
        title,
        finding_type: "truncation",
        cause: "cut_on_entry",
        severity: "high",
        agent_name: "support",
        version: "1.1",
        traces: 4,
      },
    },
  ]);
});

test("a finding that a later step retracts alerts nobody", async () => {
  const { store, addAlert, problems } = await newProject(service);
  const alert = await addAlert();
  // The call took two minutes to fail, so its start says nothing of how long its retry has had.
  const run = failedCall(2 * MINUTE_MS, { ended_at: new Date().toISOString() });
  await store(run);
  await service.cron();
  expect(await problems()).toMatchObject([{ severity: "high" }]);
  await store(run.wait(2 * MINUTE_MS - 2000).step([user("Hi")], assistant("Hello")));
  await settle();
  expect(alert.messages()).toEqual([]);
});

test("old traces page nobody when they are imported or analysed again, and a live one still does", async () => {
  const { project, key, store, addAlert, age, problems } = await newProject(service);
  const rules = [
    "new_problem",
    "regression",
    { type: "rate_jump", min_traces: 1 },
    { type: "spend", limit_usd: 0.001 },
  ];
  const alert = await addAlert({ rules });
  await age(DAY_MS);
  await store(chats(6, "1.1", 2 * HOUR_MS));
  await settle();
  const models = { "gpt-4o": { input: 100, output: 100 } };
  await service.send("PATCH", `/v1/projects/${project}`, { models }, { key });
  await settle();
  expect([(await problems()).length, alert.types()]).toEqual([1, []]);
  await store(chats(1, "1.1", 3 * MINUTE_MS));
  await settle();
  expect(alert.types()).toContain("new_problem");
});

test("a problem from before the alert is not new, also once its first traces are gone", async () => {
  const { key, store, addAlert } = await newProject(service);
  const [first] = chats(1, "1.1");
  await store(first);
  const alert = await addAlert();
  await store(chats(1, "1.1"));
  await settle();
  await service.send("DELETE", `/v1/traces/${first.id}`, undefined, { key });
  await settle();
  expect(alert.types()).toEqual([]);
});

test("a resolved problem that returns gives one alert each time, and a muted one none", async () => {
  const { store, addAlert, problems, setStatus } = await newProject(service);
  const alert = await addAlert();
  await store(chats(1, "1.1"));
  await settle();
  const [{ problem_id: id }] = await problems();
  await setStatus(id, "resolved");
  await store(chats(1, "1.1"));
  await settle();
  expect(alert.types()).toEqual(["new_problem"]);

  for (const status of ["open", "resolved", "resolved", "muted"]) {
    await setStatus(id, status);
    await store(chats(1, "1.2", 0));
    await settle();
    await settle();
  }
  expect(alert.types()).toEqual(["new_problem", "regression", "regression"]);
  expect(alert.messages()[1].data).toMatchObject({ problem_id: id, version: "1.2" });
});

test("a problem that is muted before it settles is never told of", async () => {
  const { store, addAlert, problems, setStatus } = await newProject(service);
  const alert = await addAlert({ rules: ["new_problem", { type: "rate_jump", min_traces: 1 }] });
  await store(chats(30, "1.0", 3 * HOUR_MS), chats(6, "1.1"));
  await setStatus((await problems())[0].problem_id, "muted");
  await settle();
  expect(alert.types()).toEqual([]);
});

test("a prefix that differs in each session alerts once a second session has missed the cache, and is only medium", async () => {
  const { store, addAlert } = await newProject(service);
  const alert = await addAlert();
  const onlyHigh = await addAlert({ rules: [{ type: "new_problem", min_severity: "high" }] });
  const usage = { prompt_tokens: 3000, completion_tokens: 5, prompt_tokens_details: { cached_tokens: 0 } };
  function session(at) {
    const rules = system(`The time is ${new Date(at).toISOString()}. ${prose("rules", 12_000)}`);
    return new Run(newId(), at).step([rules, user("Hi")], assistant("Hello"), { usage });
  }
  await store(session(Date.now() - MINUTE_MS));
  await settle();
  expect(alert.types()).toEqual([]);
  await store(session(Date.now() - 10_000));
  await settle();
  expect(alert.messages()).toMatchObject([{ data: { cause: "session_prefix", severity: "medium" } }]);
  expect(onlyHigh.types()).toEqual([]);
});

test("a known problem alerts when its rate jumps, and a new one is not told of twice", async () => {
  const { store, addAlert } = await newProject(service);
  await store(chats(36, "1.0", 5 * HOUR_MS), chats(4, "1.1", 5 * HOUR_MS));
  const alert = await addAlert({ rules: ["rate_jump", "new_problem"] });
  await store(chats(9, "1.0"), chats(1, "1.1"));
  await settle();
  expect(alert.types()).toEqual([]);

  const failures = Array.from({ length: 10 }, () => failedCall(10_000, { agent_name: "support" }));
  await store(chats(12, "1.1"), failures);
  await Promise.all([settle(), settle()]);
  await settle();
  expect(alert.types().sort()).toEqual(["new_problem", "rate_jump"]);
  const { text, data } = alert.messages().find(({ type }) => type === "rate_jump");
  expect(data).toMatchObject({ finding_type: "truncation", traces: 13, share: 13 / 32, share_before: 0.1 });
  expect(text).toContain("40.6% of the agent's traces, up from 10% in the day before");
});

test("spend over a limit alerts once in each period: for the project, for each value, or for one", async () => {
  const { project, key, store, addAlert } = await newProject(service);
  const spend = (more) => addAlert({ rules: [{ type: "spend", limit_usd: 0.02, period: "hour", ...more }] });
  const whole = await spend();
  const each = await spend({ metadata_key: "customer" });
  const one = await spend({ metadata_key: "customer", metadata_value: "C_3" });
  const another = await spend({ metadata_key: "customer", metadata_value: "c_1" });
  const alerts = [whole, each, one, another];
  const untilNextHour = HOUR_MS - (Date.now() % HOUR_MS);
  await store(chats(2, "1.0", -untilNextHour - MINUTE_MS));
  await service.cron(untilNextHour + 2 * MINUTE_MS);
  expect(alerts.flatMap((alert) => alert.types())).toEqual([]);

  // The limit is passed in the hour's last minute, and the next look is in the hour after.
  await store(chats(3, "1.0", -untilNextHour - 59 * MINUTE_MS));
  for (const minutes of [62, 67]) await service.cron(untilNextHour + minutes * MINUTE_MS);
  expect(alerts.map((alert) => alert.types())).toEqual([["spend"], ["spend"], ["spend"], []]);
  const { text, data } = one.messages()[0];
  const link = new URL(data.url);
  expect([link.pathname, text.endsWith(data.url)]).toEqual([`/projects/${project}/stats`, true]);
  const { groups } = await service.json(`/v1/stats${link.search}`, { key });
  expect(groups[0]).toMatchObject({ key: "c_3", cost_usd: data.cost_usd });
  expect(data.value_hash).toBe(one.rules[0].value_hash);

  await store(chats(3, "1.0", -untilNextHour - 70 * MINUTE_MS));
  await service.cron(untilNextHour + 72 * MINUTE_MS);
  expect(alerts.map((alert) => alert.types().length)).toEqual([2, 2, 2, 0]);
  const stored = await service.db.prepare("SELECT rules FROM alerts").all();
  const messages = alerts.flatMap((alert) => alert.messages());
  expect(JSON.stringify([stored.results, messages])).not.toMatch(/c_[123]/i);
});

test("a flood of problems gives 20 messages an hour", async () => {
  const { store, addAlert } = await newProject(service);
  const alert = await addAlert();
  await store(Array.from({ length: 25 }, (_, number) => failedCall(10_000, { agent_name: `agent-${number}` })));
  await settle();
  await settle();
  expect(alert.messages()).toHaveLength(20);
});
