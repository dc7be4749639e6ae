// Which earlier step a step goes on from, and how.
import { describe, expect, test } from "vitest";
import * as relation from "../../../worker/analysis/lineage/relation.ts";
import { sideCallsOf } from "../../../worker/analysis/lineage/side-calls.ts";
import { analyse } from "../../support/analyse.ts";
import { assistant, prose, Run, system, user } from "../../support/chat.ts";
import { responses } from "../../support/held-history.ts";
import { loop, rules, task, window } from "../../support/loop.ts";

const ask = (seed) => user(prose(`question ${seed}`));
const answer = (seed) => assistant(prose(`answer ${seed}`));
const firstTurn = [rules, task, answer(0)];
const begun = () => new Run().step([rules, task], answer(0));
const twoTurns = () => begun().step([...firstTurn, ask(1)], answer(1));

/** For each step, its relation and its parent's index. */
async function linksIn(run, options) {
  const { summaries } = await analyse(run.batch, options);
  return summaries.map((step) => (step.relation ? `${step.relation} of ${step.parent}` : "none"));
}

describe("relations", () => {
  test.each([
    ["the next turn", twoTurns(), "continuation of 0"],
    ["a turn whose oldest messages are trimmed", loop({ send: window }), "continuation of 4"],
    [
      "a turn whose prompt has a new time",
      begun().step([system(`09:01 ${rules.content}`), task, answer(0), ask(1)]),
      "continuation of 0",
    ],
    [
      "a summary in place of the history",
      twoTurns().step([rules, user("Summary of the conversation so far: two questions were answered.")]),
      "continuation of 1",
    ],
    ["the same request again", begun().step([rules, task], answer("again")), "retry of 0"],
    ["another question in place of the last", twoTurns().step([...firstTurn, ask("edited")]), "continuation of 0"],
    [
      "a last message that is replaced before any answer",
      new Run().step([rules, task, ask(1)], answer(1)).step([rules, task, ask(2)]),
      "branch of 0",
    ],
    ["a hand-over to other instructions", begun().step([system(prose("other", 600)), task, answer(0)]), "handoff of 0"],
    ["another question under the same instructions", begun().step([rules, ask("other")]), "sibling of 0"],
    ["a call with nothing in common", begun().step([system(prose("other", 600)), ask("other")]), "none"],
    [
      "the next turn of another agent",
      begun().step([...firstTurn, ask(1)], answer(1), { agent_name: "other" }),
      "none",
    ],
  ])("%s", async (_name, run, expected) => {
    expect((await linksIn(run)).at(-1)).toBe(expected);
  });

  test("held history goes on from the response that it names, if that was recorded", async () => {
    const run = responses(new Run(), { input: task.content }, "resp_0");
    responses(run, { input: "And then?", previous_response_id: "resp_0" }, "resp_1");
    responses(run, { input: "Or else?", previous_response_id: "resp_0" }, "resp_2");
    responses(run, { input: "Well?", previous_response_id: "resp_elsewhere" }, "resp_3");
    expect(await linksIn(run)).toEqual(["none", "held of 0", "held of 0", "none"]);
  });

  test("conversations that take turns each go on from their own last step, however many there are", async () => {
    const run = new Run();
    const users = [...Array(8).keys()];
    for (const name of users) run.step([rules, ask(name)], answer(name));
    for (const name of users) run.step([rules, ask(name), answer(name), ask(`${name} more`)]);
    expect((await linksIn(run)).slice(users.length)).toEqual(users.map((index) => `continuation of ${index}`));
  });

  test("a step that was not parsed is nobody's parent", async () => {
    const run = begun()
      .step([], answer("unread"), { request: "not JSON" })
      .step([...firstTurn, ask(1)]);
    expect(await linksIn(run, { unparsed: [1] })).toEqual(["none", "none", "continuation of 0"]);
  });
});

describe("predicates", () => {
  test.each([
    ["sharesHistory", ["continuation", "held", "retry", "branch", "handoff"], relation.sharesHistory],
    ["isSameConversation", ["continuation", "held", "retry", "handoff"], relation.isSameConversation],
    ["advancesConversation", ["continuation", "held", "handoff"], relation.advancesConversation],
    ["resendsConversation", ["continuation", "retry"], relation.resendsConversation],
    ["startsOwnConversation", ["branch", "sibling"], relation.startsOwnConversation],
    ["extendsRequest", ["continuation"], relation.extendsRequest],
    ["extendsHeldHistory", ["held"], relation.extendsHeldHistory],
    ["isRetry", ["retry"], relation.isRetry],
    ["isBranch", ["branch"], relation.isBranch],
    ["isSibling", ["sibling"], relation.isSibling],
  ])("%s holds of %j, and of no step without a parent", (_name, expected, holds) => {
    expect(relation.RELATIONS.filter((each) => holds({ relation: each }))).toEqual(expected);
    expect([holds({}), holds(undefined)]).toEqual([false, false]);
  });

  const steps = [
    {},
    { parent: 0, relation: "sibling" },
    { parent: 1, relation: "branch" },
    { parent: 2, relation: "retry" },
    { parent: 3, relation: "continuation" },
  ];

  test("a sibling is not said to continue its parent", () => {
    expect(steps.map(relation.continuedStep)).toEqual([undefined, undefined, 1, 2, 3]);
  });

  test("a line goes back as far as its links are of the kind asked for", () => {
    const line = (follows) => [...relation.lineOf(steps, 4, follows)];
    expect(line(relation.advancesConversation)).toEqual([4, 3]);
    expect(line(relation.isSameConversation)).toEqual([4, 3, 2]);
    expect(line(relation.sharesHistory)).toEqual([4, 3, 2, 1]);
    expect(line(() => true)).toEqual([4, 3, 2, 1, 0]);
  });
});

describe("side calls", () => {
  const next = (parent, more) => ({ parent, relation: "continuation", ...more });
  const losing = (cause) => ({ observations: [{ cause }] });
  const lossy = losing("lost_history");

  test.each([
    ["none in a straight run", [{}, next(0), next(1, lossy)], []],
    ["a step that the conversation goes past", [{}, next(0), next(0), next(2)], [1]],
    ["not a step that something goes on from", [{}, next(0), next(0), next(1)], []],
    ["not a step whose parent is only retried later", [{}, next(0), { parent: 0, relation: "retry" }], []],
    ["a last step that loses what an earlier side call lost", [{}, next(0, lossy), next(0), next(2, lossy)], [1, 3]],
    ["not one that loses something else", [{}, next(0, lossy), next(0), next(2, losing("lost_instructions"))], [1]],
    ["not one of another agent", [{}, next(0, lossy), next(0), next(2, { ...lossy, agent: "other" })], [1]],
  ])("%s", (_name, summaries, expected) => {
    expect([...sideCallsOf(summaries)]).toEqual(expected);
  });

  test("what a step left out is a loss only until the conversation goes past it", async () => {
    const run = twoTurns().step([rules, ask(1), answer(1), ask("aside")], answer("aside"));
    expect((await analyse(run.batch)).alarms).toMatchObject([{ type: "dropped_message", step_index: 2 }]);
    run.step([...firstTurn, ask(1), answer(1), ask(2)], answer(2));
    const { summaries, alarms } = await analyse(run.batch);
    expect([...sideCallsOf(summaries)]).toEqual([2]);
    expect(alarms).toEqual([]);
  });
});
