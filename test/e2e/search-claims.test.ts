// Search and listing say no more than they know.
import { expect, test } from "vitest";
import { assistant, calls, prose, result, Run, user } from "../support/chat.ts";
import { newId, useService } from "../support/service.ts";

const service = useService();

async function search(run, query, more) {
  await service.store(run.batch);
  return service.call("search_context", { trace_id: run.id, query, ...more });
}

function runWith(isPresent) {
  const run = new Run(newId());
  for (const [step, present] of isPresent.entries()) {
    run.step([user(`Turn ${step}. ${present ? "No peanuts." : ""}`)], assistant("Noted."));
  }
  return run;
}

test("a text that leaves and returns has the steps between as absent_steps", async () => {
  const { matches } = await search(runWith([1, 1, 0, 0, 0, 0, 1, 1, 0, 1, 0]), "peanuts");
  expect(matches[0].absent_steps).toEqual([
    [2, 5],
    [8, 8],
  ]);
  expect(matches[0].summary).toContain("It was absent from steps 2 to 5, 8.");
});

test("ranges that a page cannot hold are counted", async () => {
  const run = runWith(Array.from({ length: 201 }, (_, step) => step % 2 === 0));
  const [match] = (await search(run, "peanuts", { max_bytes: 3000 })).matches;
  expect(match.absent_steps.length + match.more_absent).toBe(100);
  expect(match.summary).toContain("steps 1, 3, 5, 7 and 96 more");
});

test("a step whose request is not stored is not said to lack the text", async () => {
  const run = runWith([1, 1, 1]);
  Object.assign(run.steps[1], {
    request: undefined,
    request_omitted: { size: 20_000_000, sha256: "a".repeat(64), reason: "too large" },
  });
  expect(await search(run, "peanuts")).toMatchObject({
    unsearched_steps: 1,
    matches: [{ absent_steps: [], summary: expect.stringContaining("It may be in step 1") }],
  });
});

const question = user("What is the refund policy for shoes?");
const policy = `${prose("before")} A refund is given within thirty days of delivery. ${prose("after")}`;
const ask = calls(["c1", "policy", {}]);
const afterCall = (...messages) =>
  new Run(newId())
    .step([question], ask)
    .tool("policy", {}, policy)
    .step([question, ...messages], assistant("Done."));
const retrieved = (prompt) =>
  new Run(newId())
    .tool("retrieve", { query: question.content }, { query: question.content, passages: [policy, prose("other", 900)] })
    .step([user(prompt)], assistant("Done."));

test.each([
  ["is never sent", false, afterCall()],
  ["is never sent, and the user says the word again", false, afterCall(assistant("Hm."), user("My refund?"))],
  ["is cut before the word", false, afterCall(ask, result("c1", policy.slice(0, 150)))],
  ["is sent", true, afterCall(ask, result("c1", policy))],
  ["echoes the question, and is left out of the prompt", false, retrieved(question.content)],
  ["has its best passage put into the prompt", true, retrieved(`${policy}\n${question.content}`)],
])("with the word in the question too, a result that %s has reached_model %s", async (_name, reached, run) => {
  const { matches } = await search(run, "refund");
  expect(matches[0].returned_by).toMatchObject([{ reached_model: reached }]);
});

test("a query that equals a value is never taken for part of another, whatever the other filters leave", async () => {
  for (const [customer, agent_name] of [
    ["c_5", "billing"],
    ["c_56", "support"],
  ]) {
    await service.store(new Run(newId()).step([question], ask, { agent_name, metadata: { customer } }).batch);
  }
  const customers = async (args) =>
    (await service.call("list_traces", args)).traces.map(({ metadata }) => metadata.customer);
  expect(await customers({ query: "c_5", agent_name: "support" })).toEqual([]);
  expect(await customers({ query: "c_", agent_name: "support" })).toEqual(["c_56"]);
});
