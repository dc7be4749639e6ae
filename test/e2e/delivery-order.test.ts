import * as fc from "fast-check";
import { expect, test } from "vitest";
import { assistant, calls, prose, result, Run, START, system, user } from "../support/chat.ts";
import { newId, useService } from "../support/service.ts";

const service = useService();

/** A run with a cut result, a window, a second agent, clashing metadata and two steps in one millisecond. */
function records(id) {
  const run = new Run(id);
  let history = [user(prose("task"))];
  for (let turn = 0; turn < 5; turn++) {
    const [call, returned] = [calls([`c${turn}`, "read", { turn }]), prose(turn, 600)];
    const usage = { prompt_tokens: 100 * (turn + 1), completion_tokens: 7 };
    run.step([system("Work."), ...history], call, {
      agent_name: "main",
      metadata: { turn, [`k${turn}`]: true },
      usage,
    });
    if (turn === 1)
      run.wait(-1000).step([system("Rank."), user(prose("side"))], assistant("1"), { agent_name: "ranker" });
    run.tool("read", { turn }, returned).wait(turn * 40_000);
    history = [...history, call, result(`c${turn}`, turn === 1 ? returned.slice(0, 200) : returned)].slice(
      turn === 3 ? -4 : 0,
    );
  }
  const gap = { trace_id: id, id: "g", started_at: START - 5000, count: 1 };
  return [
    ...run.steps.map((step) => ["steps", step]),
    ...run.steps.slice(0, 3).map((step) => ["steps", { ...step, response: undefined, status: undefined }]),
    ...run.tool_calls.map((call) => ["tool_calls", call]),
    ["tags", { trace_id: id, label: "task", texts: [prose("task")] }],
    ["gaps", gap],
  ];
}

const toBatch = (list) =>
  Object.fromEntries(
    Object.entries(Object.groupBy(list, ([name]) => name)).map(([name, own]) => [
      name,
      own.map(([, record]) => record),
    ]),
  );

async function answers(trace_id) {
  const all = [
    await service.call("list_traces", { query: trace_id }),
    await service.call("get_trace", { trace_id }),
    await service.call("find_context_anomalies", { trace_id }),
    await service.call("get_token_accounting", { trace_id, group_by: "tool" }),
    ...(await Promise.all(
      [0, 1, 2, 3, 4, 5].map((step_index) => service.call("get_step_context", { trace_id, step_index })),
    )),
  ];
  return JSON.parse(JSON.stringify(all).replaceAll(trace_id, "ID"));
}

test("any order, duplication or batching of a trace gives the same answers", async () => {
  const reference = newId();
  await service.store(toBatch(records(reference)));
  const expected = await answers(reference);
  expect(expected[2].anomalies.map((each) => each.type)).toEqual(
    expect.arrayContaining(["truncation", "dropped_message"]),
  );

  const indexes = [...records("x").keys()];
  const deliveries = fc
    .subarray(indexes)
    .chain((repeats) => fc.shuffledSubarray([...indexes, ...repeats], { minLength: indexes.length + repeats.length }))
    .chain((order) =>
      fc.tuple(
        ...order.map((index) =>
          fc.tuple(fc.constant(index), fc.constantFrom("same post", "concurrent post", "later post", "after a query")),
        ),
      ),
    );

  await fc.assert(
    fc.asyncProperty(deliveries, async (delivery) => {
      const id = newId();
      const all = records(id);
      let posts = [[]];
      const sendAll = () =>
        Promise.all(posts.filter((post) => post.length > 0).map((post) => service.store(toBatch(post))));
      for (const [index, when] of delivery) {
        if (when === "concurrent post") posts.push([]);
        else if (when !== "same post") {
          await sendAll();
          posts = [[]];
          if (when === "after a query") await service.result("get_trace", { trace_id: id });
        }
        posts.at(-1).push(all[index]);
      }
      await sendAll();
      expect(await answers(id)).toEqual(expected);
    }),
    { seed: 20_261_225, numRuns: 20, endOnFailure: true },
  );
});
