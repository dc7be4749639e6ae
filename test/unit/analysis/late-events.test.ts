// Tags and tool calls without a time, which can arrive after the steps that they bear on have been analysed.
import { expect, test } from "vitest";
import { analyse, GrowingTrace } from "../../support/analyse.ts";
import { calls, prose, result, Run, user } from "../../support/chat.ts";
import { lateEventPosts } from "../../support/late-events.ts";
import { loop, output, rules, tag, window } from "../../support/loop.ts";
import { randomOf, seeds } from "../../support/random.ts";

const untimed = (call) => ({ ...call, started_at: undefined });
const withClock = (messages, turn) => [
  { ...rules, content: `${rules.content} It is ${turn} o'clock.` },
  ...messages.slice(1),
];

/** Posts in turn, and compares the analysis after each with one from scratch. Gives how many summaries each kept. */
async function keptAfterEach(posts, isSpent) {
  const trace = new GrowingTrace();
  const counts = [];
  for (const [index, post] of posts.entries()) {
    const { kept, ...resumed } = await trace.post(post, isSpent);
    const { summaries, traceSummary } = await analyse(posts.slice(0, index + 1));
    expect(resumed, `after post ${index}`).toEqual(JSON.parse(JSON.stringify({ summaries, traceSummary })));
    counts.push(kept);
  }
  return counts;
}

test.each([
  ["a growing context", undefined],
  ["a sliding window", window],
  ["a system prompt that changes", withClock],
])("in %s, analysis goes on from the first step that holds the tagged text or the result", async (_title, send) => {
  const run = loop({ turns: 12, send });
  const [late] = run.tool_calls.splice(8, 1);
  const posts = [
    run.batch,
    tag(run, "a text that no step holds"),
    tag(run, output(5).slice(100, 200)),
    { tool_calls: [untimed(late)] },
    tag(run, rules.content),
  ];
  expect(await keptAfterEach(posts)).toEqual([0, 12, 6, 9, 0]);
});

test("a tag that repeats an earlier one's text keeps the steps that hold only that", async () => {
  const run = loop({ turns: 12 });
  const both = { tags: [{ trace_id: run.id, label: "policy", texts: [rules.content, output(9)] }] };
  expect(await keptAfterEach([{ ...run.batch, ...tag(run, rules.content) }, both])).toEqual([0, 10]);
});

test("a search that runs out of budget keeps no step that it has not cleared", async () => {
  const run = loop({ turns: 12, send: window });
  expect(await keptAfterEach([run.batch, tag(run, output(5))], () => true)).toEqual([0, 0]);
});

test("an unrelated call counts where it lets more of a step's results be joined", async () => {
  const asked = [0, 1, 2, 3].map((at) => [`c${at}`, "read", { at }]);
  const results = asked.map(([id]) => result(id, prose(id)));
  const run = new Run()
    .step([user("Read")], calls(...asked))
    .tool("read", { at: 0 }, prose("c0"))
    .step([user("Read"), calls(...asked), ...results]);
  const other = untimed(new Run(run.id).tool("other", {}, prose("other"), { id: "other" }).tool_calls[0]);
  expect(await keptAfterEach([run.batch, { tool_calls: [other] }])).toEqual([0, 1]);
});

test.each(seeds(...Array(11).keys(), 195))("resumed analysis equals analysis from scratch, seed %i", async (seed) => {
  const kept = await keptAfterEach(lateEventPosts(randomOf(seed)).posts);
  expect(kept.length).toBeGreaterThan(10);
});
