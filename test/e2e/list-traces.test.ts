import { beforeAll, expect, test } from "vitest";
import { assistant, Run, user } from "../support/chat.ts";
import { useService } from "../support/service.ts";

const service = useService();
const day = (number) => Date.parse(`2026-12-${number}T12:00:00Z`);
const ids = async (args) =>
  (await service.pages("list_traces", args)).flatMap((page) => page.traces.map((trace) => trace.trace_id));
const hello = (run, record) => run.step([user("Hi")], assistant("Hello"), record);

beforeAll(async () => {
  const usage = { prompt_tokens: 1000, completion_tokens: 100 };
  const old = hello(new Run("old-but-active", day(10)), {
    agent_name: "support",
    metadata: { customer: "c_81", seats: 3 },
    usage,
  });
  await service.store(old.batch);
  await service.store(
    hello(new Run("cut", day(11)), { agent_name: "support", metadata: { customer: "c_8" }, finish: "length" }).batch,
  );
  await service.store(
    hello(new Run("plain", day(12)), { agent_name: "sales", metadata: { customer: "c_81", vip: true } }).batch,
  );
  expect(await ids({})).toEqual(["plain", "cut", "old-but-active"]);
  await service.store(
    hello(old.wait(day(13) - day(10)), { agent_name: "researcher", metadata: { customer: "later" }, usage }).batch,
  );
});

test("traces come newest activity first, with totals and merged metadata", async () => {
  const { traces } = await service.call("list_traces");
  expect(traces.map((trace) => trace.trace_id)).toEqual(["old-but-active", "plain", "cut"]);
  expect(traces[0]).toEqual({
    trace_id: "old-but-active",
    agent_name: "support",
    agents: ["support", "researcher"],
    created_at: "2026-12-10T12:00:01.000Z",
    last_step_at: "2026-12-13T12:00:02.000Z",
    step_count: 2,
    total_tokens: 2200,
    total_cost_usd: 0.007,
    has_anomalies: false,
    metadata: { customer: "c_81", seats: 3 },
  });
  expect(traces[1]).toMatchObject({ total_tokens: null, total_cost_usd: null });
});

test.each([
  [{ agent_name: "support" }, ["old-but-active", "cut"]],
  [{ agent_name: " Researcher" }, ["old-but-active"]],
  [{ metadata: { customer: "c_81" } }, ["old-but-active", "plain"]],
  [{ tags: { customer: "c_81", vip: "true" } }, ["plain"]],
  [{ metadata: '{"seats":"3"}' }, ["old-but-active"]],
  [{ metadata: { seats: "c_81" } }, []],
  [{ query: "c_8" }, ["cut"]],
  [{ query: "PLAIN" }, ["plain"]],
  [{ query: "_81" }, ["old-but-active", "plain"]],
  [{ query: "%" }, []],
  [{ has_anomalies: true }, ["cut"]],
  [{ has_anomalies: "False", agent_name: "support" }, ["old-but-active"]],
  [{ since: "2026-12-12" }, ["old-but-active", "plain"]],
  [{ until: "2026/12/12" }, ["plain", "cut"]],
  [{ since: "2026-12-12 13:00:01+01:00", until: "2026-12-12t12:00:01z" }, ["plain"]],
  [{ agent_name: null, query: "" }, ["old-but-active", "plain", "cut"]],
])("the filter %j, a trace to a page", async (filter, expected) => {
  expect(await ids({ ...filter, limit: 1 })).toEqual(expected);
});

test("an empty result names the agents and metadata keys in use", async () => {
  expect((await service.call("list_traces", { agent_name: "suport" })).in_use).toEqual({
    agents: ["support", "researcher", "sales"],
    metadata_keys: ["customer", "seats", "vip"],
  });
});

test("the HTTP route gives the same answer, and latest names the first", async () => {
  expect(await service.json("/v1/traces?agent_name=support&limit=1")).toEqual({
    status: 200,
    ...(await service.call("list_traces", { agent_name: "support", limit: 1 })),
  });
  expect(await service.call("get_step_context", { trace_id: "latest", step_id: "latest" })).toMatchObject({
    trace_id: "old-but-active",
    step_index: 1,
  });
});

test("the cron trigger analyses what no query has", async () => {
  await service.store(hello(new Run("unread", day(10)), { finish: "length" }).batch);
  const flagged = () =>
    service.db.prepare("SELECT has_anomalies FROM traces WHERE trace_id = 'unread'").first("has_anomalies");
  expect(await flagged()).toBeNull();
  await service.cron();
  expect(await flagged()).toBe(1);
});
