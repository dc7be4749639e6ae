// How an alert's message gets to its receiver, and the routes and commands that manage alerts.
import { expect, test, vi } from "vitest";
import { chats, MINUTE_MS, newProject } from "../support/alerts.ts";
import { assistant, Run, user } from "../support/chat.ts";
import { useCli } from "../support/cli.ts";
import { listen } from "../support/loopback.ts";
import { newId, sharedDatabases, useService, WITH_QUEUE, WITHOUT_STAGED_FAULTS } from "../support/service.ts";
import { DAY_MS } from "../support/week.ts";

const service = useService({ databases: sharedDatabases(2), shared: WITHOUT_STAGED_FAULTS });
// With no consumer, what the Worker sends is counted and goes nowhere.
const byHand = useService({ queueProducers: WITH_QUEUE.queueProducers });
const queued = useService(WITH_QUEUE);
const cli = useCli(service);

const eventually = (check) => vi.waitFor(check, { timeout: 30_000, interval: 50 });
const idsOf = ({ receiver }) => receiver.received.map(({ headers }) => headers["webhook-id"]);
const eventsOf = async (of, { id }) =>
  (await of.db.prepare("SELECT * FROM alert_events WHERE alert = ?").bind(id).all()).results;

test("a message that fails is listed, and tried again later under the same id", async () => {
  const { store, addAlert } = await newProject(service);
  const alert = await addAlert({ answer: (_, response, index) => response.writeHead(index < 2 ? 500 : 204).end() });
  await store(chats(2, "1.1"));
  await service.cron(MINUTE_MS);
  await service.cron(MINUTE_MS);
  const [id] = idsOf(alert);
  expect(await alert.failures()).toMatchObject([
    { id, type: "new_problem", attempts: 1, error: "The receiver answered 500.", next_attempt_at: expect.any(String) },
  ]);
  // The waits are half a minute and two minutes.
  for (const minutes of [2, 3]) await service.cron(minutes * MINUTE_MS);
  expect(idsOf(alert)).toEqual([id, id]);
  for (const minutes of [5, 50]) await service.cron(minutes * MINUTE_MS);
  expect(idsOf(alert)).toEqual([id, id, id]);
  expect(new Set(alert.messages().map((message) => JSON.stringify(message))).size).toBe(1);
  expect(await alert.failures()).toEqual([]);
});

test("a receiver that hangs up or redirects is given up on, and holds up no other", async () => {
  const { store, addAlert } = await newProject(service);
  using elsewhere = await listen((_, response) => response.end());
  const redirects = await addAlert({
    answer: (_, response) => response.writeHead(307, { location: elsewhere.url }).end(),
  });
  const hangsUp = await addAlert({ answer: (_, response) => response.destroy() });
  const works = await addAlert();
  await store(chats(1, "1.1"));
  for (let day = 0; day < 10; day++) await service.cron(MINUTE_MS + day * DAY_MS);
  expect([works.types(), elsewhere.received, idsOf(redirects).length]).toEqual([["new_problem"], [], 8]);
  expect([...(await redirects.failures()), ...(await hangsUp.failures())]).toMatchObject([
    { attempts: 8, next_attempt_at: null, error: "The receiver answered 307. A redirect is not followed." },
    { attempts: 8, next_attempt_at: null, error: "The receiver could not be reached." },
  ]);
  expect(await cli.ok("alerts")).toMatch(/new_problem .* 8 +given up +The receiver answered 307/);
  expect(await eventsOf(service, hangsUp)).toMatchObject([{ body: null }]);
});

test("while a database is down no problem is called new, and afterwards it is once", async () => {
  const { store, addAlert } = await newProject(service);
  const alert = await addAlert();
  await store(chats(16, "1.1"));
  await service.setDatabases({ down: ["SHARED_DB_2"] });
  await service.cron(MINUTE_MS);
  await service.setDatabases({ down: [] });
  expect(alert.types()).toEqual([]);
  await service.cron(MINUTE_MS);
  expect(alert.messages()).toMatchObject([{ data: { traces: 16 } }]);
});

test.each([1, 2, 3])("with storage failing at random (seed %i), one event keeps one id and one body", async (seed) => {
  const { store, addAlert, problems } = await newProject(service);
  const alert = await addAlert();
  await store(chats(4, "1.1"));
  await problems();
  await service.setFaults(0.1, seed);
  for (let round = 1; round <= 6; round++) await Promise.all([1, 2].map(() => service.cron(round * MINUTE_MS)));
  expect((await service.setFaults(0)).faults).toBeGreaterThan(0);
  await service.cron(50 * MINUTE_MS);
  expect(new Set(idsOf(alert)).size).toBe(1);
  expect(new Set(alert.receiver.received.map(({ body }) => String(body))).size).toBe(1);
});

test("analysis asks for one evaluation at a time, and for none in a project with no alert", async () => {
  const { project, addAlert, key } = await newProject(byHand);
  async function costOfNudges(count) {
    await byHand.counts();
    for (let each = 0; each < count; each++) await byHand.deliver({ project, database: 0 });
    const { messages, queries } = await byHand.counts();
    return { messages, queries };
  }
  await costOfNudges(1);
  const without = await costOfNudges(1);
  const alert = await addAlert();
  expect([without.messages, await costOfNudges(1)]).toEqual([0, { messages: 1, queries: without.queries + 1 }]);
  // The first is for now, and the second for half a minute later.
  expect((await costOfNudges(5)).messages).toBe(1);
  await byHand.send("DELETE", `/v1/alerts/${alert.id}`, undefined, { key });
  expect(await costOfNudges(1)).toEqual(without);
});

test("a finding settles in a conversation that goes on, once analysis has seen the steps that could retract it", async () => {
  const { project, store, addAlert, age, problems } = await newProject(byHand);
  const alert = await addAlert();
  const run = new Run(newId(), Date.now() - 70_000).step([user("Hi")], undefined, { status: 500 });
  await store(run);
  await problems();
  await age(65_000);
  async function goOn(afterMs) {
    run.wait(afterMs).step([user(newId())], assistant("Yes"), { agent_name: "another" });
    await byHand.store({ steps: run.steps.slice(-1) }, { headers: { "ctxtrail-project": project } });
  }
  async function evaluate() {
    await byHand.counts();
    await Promise.all([1, 2, 3].map(() => byHand.deliver({ kind: "evaluate", project })));
    return (await byHand.counts()).messages;
  }

  await goOn(20_000);
  // It asks to be evaluated again.
  expect(await evaluate()).toBeGreaterThan(0);
  expect(await eventsOf(byHand, alert)).toEqual([]);
  await problems();
  await goOn(40_000);
  expect(await evaluate()).toBe(1);

  const [{ id, body }] = await eventsOf(byHand, alert);
  await Promise.all([id, id, "msg_unknown"].map((each) => byHand.deliver({ kind: "deliver", id: each })));
  await eventually(async () => expect(await eventsOf(byHand, alert)).toMatchObject([{ status: "delivered" }]));
  expect([idsOf(alert), alert.messages()]).toEqual([[id], [JSON.parse(body)]]);
});

test("through the queue, a receiver that never answers delays neither analysis nor another alert", async () => {
  const { key, store, addAlert, age, problems } = await newProject(queued);
  const silent = await addAlert({ answer: () => {} });
  const works = await addAlert();
  await store(chats(1, "1.1", 2 * MINUTE_MS));
  await problems();
  await age(MINUTE_MS);
  await queued.cron();
  await eventually(() => expect([silent.types(), works.types()]).toEqual([["new_problem"], ["new_problem"]]));

  await store(chats(1, "1.0"));
  await queued.db.exec("UPDATE chores SET due_at = 0");
  await queued.cron();
  await eventually(async () => expect((await queued.json("/v1/usage", { key })).projects[0].waiting_traces).toBe(0));
  // Its first attempt has not timed out yet, so nothing above waited for it.
  expect([idsOf(silent).length, await silent.failures()]).toEqual([1, []]);
});

test("an alert holds no captured text, and goes with its project", async () => {
  const { project, store, addAlert } = await newProject(service);
  const rules = ["new_problem", { type: "spend", limit_usd: 0.001, metadata_key: "customer", metadata_value: "c_3" }];
  const alert = await addAlert({ rules, answer: (_, response) => response.writeHead(503).end("read_policy") });
  const runs = chats(3, "1.1", 0);
  await store(runs);
  await service.cron(MINUTE_MS);
  const stored = async () => [
    ...(await service.db.prepare("SELECT rules FROM alerts WHERE project = ?").bind(project).all()).results,
    ...(await eventsOf(service, alert)),
  ];
  expect(JSON.stringify(await stored())).toMatch(/truncation.*Spend is over|Spend is over.*truncation/);
  expect(JSON.stringify(await stored())).not.toMatch(/read_policy|c_3|chat-/);
  await service.send("DELETE", `/v1/projects/${project}?erase=true`);
  expect(await stored()).toEqual([]);
});

test("a bad rule or URL gets a message that says what is valid", async () => {
  const { key, addAlert } = await newProject(service);
  const { url } = await addAlert();
  const refusalOf = async (body) => {
    const { status, error } = await service.send("POST", "/v1/alerts", { url, ...body }, { key });
    return [status, error?.message];
  };
  const types = "must be one of new_problem, regression, rate_jump, spend.";
  for (const [body, message] of [
    [{ rules: ["errors"] }, `rules[0].type ${types}`],
    [{ rules: [{}] }, `rules[0].type ${types}`],
    [{ rules: [7] }, `rules[0] ${types}`],
    [
      { rules: [{ type: "regression", min_severity: "grave" }] },
      "rules[0].min_severity must be one of high, medium, low.",
    ],
    [{ rules: [{ type: "spend", limit_usd: 5, period: "year" }] }, "rules[0].period must be one of hour, day."],
    [{ rules: ["spend"] }, "rules[0].limit_usd must be a number."],
    [
      { rules: [{ type: "spend", limit_usd: 5, metadata_value: 1 }] },
      "rules[0].metadata_key is required with metadata_value.",
    ],
    [{ rules: [{ type: "rate_jump", factor: 1 }] }, "rules[0].factor must be above 1."],
    [{ rules: ["regression", "regression"] }, "rules may repeat only the type spend."],
    [{ url: "/hook/s3cret" }, "The webhook's url must be a whole URL that begins with https://."],
  ])
    expect(await refusalOf(body)).toEqual([400, message]);
  for (let count = 1; count < 20; count++) await refusalOf({});
  expect(await refusalOf({})).toEqual([409, "A project can have 20 alerts. Remove one first."]);
});

test("the command adds, lists, tests and removes alerts", async () => {
  const { project } = await newProject(service);
  using receiver = await listen((_, response, index) => response.writeHead(index === 0 ? 200 : 404).end());
  const add = (...flags) => ["alerts", "add", `${receiver.url}/s3cret`, "--project", project, ...flags];
  expect(await cli.ok(...add())).toMatch(/^whsec_\S{44}\n$/);
  const flags = "--on rate_jump --severity high --factor 2 --spend $50 --per hour --for customer=c_3".split(" ");
  const { id } = await cli.json(...add(...flags));
  const listing = await cli.ok("alerts", "--project", project);
  expect(listing.replaceAll(/alert_\w+/g, "ID").split("\n")).toEqual([
    `ID in ${project}, to ${new URL(receiver.url).host}`,
    "  new_problem, medium or worse",
    "  regression, medium or worse",
    `ID in ${project}, to ${new URL(receiver.url).host}`,
    "  rate_jump of 2 times, in 5 traces or more, high",
    "  spend over $50 an hour for one customer",
    "",
  ]);
  expect(await cli.run(add("--on", "errors"))).toMatchObject({
    code: 2,
    err: expect.stringContaining("rate_jump, spend"),
  });
  expect(await cli.run(add("--per", "day"))).toMatchObject({ code: 2, err: expect.stringContaining("--spend") });

  expect(await cli.ok("alerts", "test", id)).toBe("Delivered.\n");
  expect(JSON.parse(receiver.received[0].body)).toMatchObject({
    type: "test",
    text: expect.stringContaining("a test"),
  });
  expect(await cli.run(["alerts", "test", id])).toMatchObject({
    code: 1,
    out: "Not delivered. The receiver answered 404.\n",
  });
  expect(await cli.ok("alerts", "remove", id)).toBe(`Removed ${id}.\n`);
  expect(await cli.run(["alerts", "remove", id])).toMatchObject({
    code: 1,
    err: expect.stringContaining("`ctxtrail alerts`"),
  });
});
