// The tests of analysis run in memory, on test/support/analyse.ts. They count only while it says what the service says.
import { expect, test } from "vitest";
import { analyse, cacheBreaksOf } from "../support/analyse.ts";
import { prose, system } from "../support/chat.ts";
import { deltaEncoder } from "../support/deltas.ts";
import { loop, output, window } from "../support/loop.ts";
import { useService } from "../support/service.ts";

const service = useService();
const cut = (text, turn) => (turn >= 2 ? text.slice(0, 300) : text);

/** Each gives a run's posts, in the order of their arrival. */
const POSTS = {
  "a window with a tag, a gap and a cache break": () => {
    const run = loop({ send: (messages) => window(messages).with(0, system(prose("long", 8000))) });
    const tags = [{ trace_id: run.id, label: "policy", texts: [output(0).slice(100, 200)] }];
    const gaps = [{ trace_id: run.id, started_at: run.tool_calls[4].started_at }];
    return [{ ...run.batch, tags, gaps }];
  },
  "records that come backwards, and twice": () => {
    const run = loop({ insert: cut, record: (turn) => ({ agent_name: "main", status: turn === 5 ? 500 : 200 }) });
    const backwards = { steps: run.steps.toReversed(), tool_calls: run.tool_calls.toReversed() };
    return [backwards, run.batch];
  },
  "records with no times": () => {
    const run = loop({ insert: cut });
    const steps = run.steps.map(({ started_at: _at, ...step }, index) => ({ ...step, step_id: `s${9 - index}` }));
    const tool_calls = run.tool_calls.map(({ started_at: _at, ...call }) => call).reverse();
    return [{ tool_calls }, { steps }];
  },
  "deltas, and a tool that throws": () => {
    const run = loop({ insert: cut }).tool("pay", {}, undefined, { error: "card declined" });
    const encode = deltaEncoder();
    const steps = run.steps.map((step) => encode(step));
    expect(steps.at(-1)).toHaveProperty("request_delta");
    return [{ ...run.batch, steps }];
  },
  "requests that are sent ahead of their responses": () => {
    const run = loop({ record: () => ({ finish: "length" }) });
    return [{ steps: run.steps.map(({ response: _response, status: _status, ...step }) => step) }, run.batch];
  },
};

async function expectSameFindings(posts, options) {
  for (const post of posts) await service.store(post);
  const { trace_id } = posts.at(-1).steps[0];
  const analysis = await analyse(posts, options);
  expect(analysis.findings).not.toEqual([]);
  expect(analysis.findings).toEqual(await service.findings(trace_id));
  expect(cacheBreaksOf(analysis)).toEqual((await service.call("analyze_prompt_cache", { trace_id })).breaks);
}

test.each(Object.keys(POSTS))("the service finds the same in %s", async (name) => {
  await expectSameFindings(POSTS[name]());
});

test("the service finds the same in one trace of a post that has two", async () => {
  const wanted = loop({ insert: cut });
  const post = { ...wanted.batch, steps: [...wanted.steps, ...loop({ send: window }).steps] };
  await expectSameFindings([post], { traceId: wanted.id });
  await expect(analyse(post)).rejects.toThrow("2 traces");
});

test("the service finds the same around steps that cannot be parsed", async () => {
  const unreadable = {
    1: { request: "not JSON" },
    2: { request: undefined, request_omitted: { size: 40_000_000, reason: "too large" } },
    3: { partial: "only the last message was recorded" },
  };
  const run = loop({ insert: cut, record: (turn) => unreadable[turn] });
  await expectSameFindings([run.batch], { unparsed: [1, 2, 3] });
  await expect(analyse(run.batch)).rejects.toThrow("Step 1 was not parsed");
  await expect(analyse(run.batch, { unparsed: [0, 1, 2, 3] })).rejects.toThrow("Step 0 was parsed");
});

test("the service's test helper does not give an absence of alarms for steps that were not parsed", async () => {
  const run = loop({ record: (turn) => (turn === 5 ? { request: "not JSON" } : {}) });
  await service.store(run.batch);
  await expect(service.findings(run.id)).rejects.toThrow("Steps that were not parsed: 1");
  expect(await service.findings(run.id, { unparsed: 1 })).toEqual([]);
});
