// Searching many traces at once.
import { beforeAll, expect, test } from "vitest";
import { assistant, calls, prose, Run, START, user } from "../support/chat.ts";
import { useCli } from "../support/cli.ts";
import { readerOf } from "../support/readings.ts";
import { sharedDatabases, useService } from "../support/service.ts";

const service = useService({ databases: sharedDatabases(2) });
const cli = useCli(service);
const CHATS = 600;
const MINUTE = 60_000;

const chat = (n) =>
  new Run(`chat-${n}`, START + n * MINUTE).step([user(n % 100 === 99 ? "No peanuts" : prose(n))], assistant("Yes"), {
    agent_name: n < 300 ? "early" : "late",
    metadata: { shop: `s${n % 200}` },
  });
const found = async (args) =>
  (await service.pages("search_context", args)).flatMap(({ matches }) => matches.map((match) => match.trace_id));

beforeAll(() => service.store({ steps: Array.from({ length: CHATS }, (_, n) => chat(n).steps[0]) }));

test("small traces share their queries, and only those with the text are analysed", async () => {
  await service.counts();
  const pages = await service.pages("search_context", { query: "peanuts" });
  expect((await service.counts()).queries).toBeLessThan(CHATS / 6);
  expect(pages.reduce((sum, page) => sum + page.traces_searched, 0)).toBe(CHATS);
  expect(pages.flatMap((page) => page.matches)).toHaveLength(6);
  expect((await service.json("/v1/usage")).projects[0].waiting_traces).toBe(CHATS - 6);
});

test("the filters are those of a listing", async () => {
  const query = "peanuts";
  expect(await found({ query, agent_name: "early" })).toEqual(["chat-299", "chat-199", "chat-99"]);
  expect(await found({ query, agent_name: "late", metadata: { shop: "s199" } })).toEqual(["chat-599", "chat-399"]);
  const [since, until] = [150, 350].map((minutes) => new Date(START + minutes * MINUTE).toISOString());
  expect(await found({ query, since, until, max_bytes: 3000 })).toEqual(["chat-299", "chat-199"]);
  await expect(found({ query, trace_id: "chat-1", since })).rejects.toThrow(/since chooses among traces/);
});

test("the command gives one answer", async () => {
  const { out } = await cli.run(["search", "peanuts", "--agent", "early", "-m", "shop=s99", "--json"]);
  expect(JSON.parse(out)).toMatchObject({
    traces_searched: 2,
    matches: [{ trace_id: "chat-299" }, { trace_id: "chat-99" }],
    next_cursor: null,
  });
});

test("a last page with no match of its own does not say that the text is nowhere", async () => {
  const read = await readerOf(service);
  const path = "/projects/default/search?query=walnuts&metadata=shop%3Ds1";
  expect((await read(path)).text).toContain("Not found in 3 traces");
  const { text } = await read(`${path}&so_far=10-1-0-0`);
  expect([text.includes("Found in a search of 13 traces"), text.includes("Not found")]).toEqual([true, false]);
});

const streamOf = (...pieces) =>
  pieces
    .map((content) => ({ object: "chat.completion.chunk", choices: [{ index: 0, delta: { content } }] }))
    .map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`)
    .join("");
/** With this, a request is large enough to be judged by its bytes once its trace is analysed. */
const PADDING = prose("padding", 20_000);
const asked = (content) => `{"model":"gpt-4o","messages":[{"role":"user","content":"${PADDING} ${content}"}]}`;
const image = { type: "image_url", image_url: { url: "data:image/png;base64,AAAA" } };
const refusal = JSON.stringify({ error: { message: "You exceeded your quota", code: "insufficient_quota" } });
const heldElsewhere = JSON.stringify({ model: "gpt-5", input: PADDING, previous_response_id: "resp_unknown" });

test.each([
  ["split between the events of a stream", "hazelnut", { response: streamOf("A haz", "elnut") }, "first_said"],
  ["written with escapes", "crème brûlée", { request: asked("Cr\\u00e8me\\nbr\\u00FBl\\u00e9e") }, "first_seen"],
  ["with an escaped letter", "almond", { request: asked("\\u0061lmond") }, "first_seen"],
  [
    "in a call's arguments",
    '"nut": "pecan"',
    { response: undefined },
    "first_seen",
    [calls(["c", "f", { nut: "pecan" }])],
  ],
  ["in the description of an image", "image/png, 3 bytes", {}, "first_seen", [user([image])]],
  ["in a provider's error", "exceeded your quota", { status: 429, response: refusal }, "first_error"],
  [
    "in what the client threw",
    "ECONNRESET",
    { status: undefined, response: undefined, error: "read ECONNRESET" },
    "first_error",
  ],
])("a text %s is found, before and after analysis", async (name, query, record, place, messages = []) => {
  const run = new Run().step([user(PADDING), ...messages], assistant("Yes"), { ...record, agent_name: name });
  await service.store(run.batch);
  // The first search analyses the trace, since it has the text.
  for (const _ of ["before", "after"]) {
    const { matches } = await service.call("search_context", { query, agent_name: name });
    expect(matches).toMatchObject([{ trace_id: run.id, [place]: { step_index: 0 } }]);
  }
});

test.each([
  ["held by the provider", { url: "https://api.openai.com/v1/responses", request: heldElsewhere }],
  ["omitted", { request: undefined, request_omitted: { size: 9, reason: "too big" } }],
])("a trace whose input is %s is not ruled out, before or after analysis", async (name, record) => {
  await service.store(new Run().step([], assistant("Yes"), { ...record, agent_name: name }).batch);
  for (const _ of ["before", "after"]) {
    expect(await service.call("search_context", { query: "walnut", agent_name: name })).toMatchObject({
      unsearched_steps: 1,
    });
  }
});

test("a result that only a tool's record holds is found", async () => {
  const run = new Run().step([user("Hi")], assistant("Yes"), { agent_name: "tools" }).tool("read", {}, "A cashew");
  await service.store(run.batch);
  expect(await found({ query: "cashew", agent_name: "tools" })).toEqual([run.id]);
});
