// When records leave, with a model and tools that take seconds.
import { setTimeout as reallyWait } from "node:timers/promises";
import { gunzipSync } from "node:zlib";
import { expect, test, vi } from "vitest";
import { CHAT_URL } from "../support/chat.ts";
import { fakeClock } from "../support/fake-clock.ts";
import { useService } from "../support/service.ts";

const service = useService();
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** An agent whose calls take as long as they are told to. `posts` names the records of each post. */
function agentOn(clock, options) {
  const posts = [];
  const trace = service.trace({
    timeout: undefined,
    fetch: async (_url, { body }) => (await sleep(JSON.parse(body).ms), Response.json({})),
    transport(url, init) {
      const { steps = [], tool_calls = [], tags = [] } = JSON.parse(gunzipSync(init.body));
      const riders = [...tags.map(() => "tag"), ...tool_calls.map(() => "tool")];
      posts.push([...riders, ...steps.map((step) => (step.outcome ? "step" : "ahead"))].join(" "));
      return clock.fetch(url, init);
    },
    ...options,
  });
  const ask = async (ms) => (await trace.fetch(CHAT_URL, { method: "POST", body: JSON.stringify({ ms }) })).json();
  return { trace, posts, ask, tool: trace.tool("wait", sleep) };
}

test.each([
  [1500, [0], ["tag step", "tool step", "tool step", "tool"]],
  [1500, [100, 4000], ["tag step", "tool tool step", "tool tool step", "tool tool"]],
  [8000, [200], ["tag ahead", "step", "tool step", "tool step", "tool"]],
  [18_000, [200], ["tag ahead", "step", "tool ahead", "step", "tool ahead", "step", "tool"]],
])("a loop with a model of %i ms and tools of %j ms", async (modelMs, toolsMs, expected) => {
  using clock = fakeClock();
  const { trace, posts, ask, tool } = agentOn(clock);
  async function loop() {
    trace.tag("task", "Fix the build");
    for (let turn = 0; turn < 3; turn++) {
      await ask(modelMs);
      await Promise.all(toolsMs.map((ms) => tool(ms)));
    }
  }
  await clock.until(loop());
  await clock.advance(2000);
  expect(posts).toEqual(expected);
});

test.each([
  ["the first call", [], 3500],
  ["a call that takes twice as long as any before", [2500], 5500],
])(
  "a host that dies in %s leaves a step with no response, and the tool before it",
  async (_name, earlier, diesAfter) => {
    using clock = fakeClock();
    const { trace, posts, ask, tool } = agentOn(clock);
    for (const ms of earlier) await clock.until(ask(ms));
    await clock.until(tool(500));
    void ask(1e9);
    await clock.advance(diesAfter);
    const { steps } = await service.json(`/v1/traces/${trace.id}`);
    expect([steps.length, steps.at(-1).state, posts.at(-1)]).toEqual([earlier.length + 1, "no_response", "tool ahead"]);
  },
);

test("a flush stores the request of a call that it leaves running, once", async () => {
  using clock = fakeClock();
  const { trace, posts, ask } = agentOn(clock, { timeout: 1000 });
  void ask(1e9);
  expect(await clock.until(trace.flush())).toEqual({ sent: 0, failed: 0, pending: 1 });
  expect(posts).toEqual(["ahead"]);
  await clock.advance(5000);
  expect(posts).toEqual(["ahead"]);
});

test("a tool that never ends holds another's record back for 20 seconds, and large results wait for nothing", async () => {
  using clock = fakeClock();
  const { trace, posts, tool } = agentOn(clock);
  void tool(1e9);
  await clock.until(tool(0));
  await clock.advance(19_000);
  expect(posts).toEqual([]);
  await clock.advance(2000);
  expect(posts).toEqual(["tool"]);
  trace.tool("dump", () => "x".repeat(2e6))();
  await clock.advance(100);
  // The clock stands still while the record is compressed.
  while (posts.length < 2) await reallyWait(10);
  expect(posts).toEqual(["tool", "tool"]);
});

test("without onError, the console hears of a delay, of the loss after it, and of each only once", async () => {
  using clock = fakeClock();
  using warn = vi.spyOn(console, "warn").mockImplementation(() => {});
  let status = 503;
  const trace = service.trace({ timeout: 1000, transport: async () => new Response("<html>", { status }) });
  for (const request of ["1", "2"]) trace.record({ request });
  await clock.until(trace.flush());
  status = 404;
  await clock.advance(5000);
  expect(warn.mock.calls.flat()).toEqual([
    "ctxtrail: records are kept while the process lives: the service answered 503: it is busy or down",
    "ctxtrail: a record was lost: the service answered 404: check the url",
  ]);
});

test("a warning of the service's is passed on once", async () => {
  const errors = [];
  const trace = service.trace({
    onError: (error) => errors.push(error.message),
    transport(url, { body, headers: { authorization } }) {
      const steps = JSON.parse(gunzipSync(body)).steps.map((step) => ({ ...step, novelty: 1 }));
      return fetch(url, { method: "POST", headers: { authorization }, body: JSON.stringify({ steps }) });
    },
  });
  for (const request of ["1", "2"]) {
    trace.record({ request });
    expect(await trace.flush()).toEqual({ sent: 1, failed: 0 });
  }
  expect(errors).toEqual(['ctxtrail: the service warns: The unknown field "novelty" in steps was ignored.']);
});
