// What could not be checked is said, and no rule passes on it.
import { expect, test } from "vitest";
import { checkRules } from "../../../worker/analysis/checks/check-rules.ts";
import { caveatOf, checkedTypes, coverageOf } from "../../../worker/analysis/coverage/coverage.ts";
import { FINDING_TYPES } from "../../../worker/analysis/findings/catalogue.ts";
import { analyse } from "../../support/analyse.ts";
import { assistant, calls, prose, Run, system, user } from "../../support/chat.ts";
import { loop, rules, tag, task } from "../../support/loop.ts";

const verdicts = (analysis, given, agent) =>
  Object.fromEntries(checkRules(analysis, given, agent).assertions.map(({ name, result }) => [name, result]));
const spots = (analysis) => coverageOf(analysis).map(({ reason, steps }) => [reason, steps]);
const words = (analysis) => JSON.stringify(coverageOf(analysis).map((spot) => spot.words));

function changed(change, run = loop()) {
  change(run);
  return run.batch;
}

const unrecorded = changed((run) => run.tool_calls.splice(0));
const policy = prose("policy");
const restarted = new Run()
  .step([rules, user(policy)], assistant("Noted."))
  .step([rules, user("And now?")], assistant("Hm."));

const command = assistant('Action: lookup\nAction Input: {"id": 77}');

/** The model's reply `ask` is followed by an ordinary message. `between` may record a tool's run. */
function answered(ask, message, between = (run) => run) {
  const replayed = ask.tool_calls ? assistant("Looking it up.") : ask;
  return between(new Run().step([rules, task], ask)).step([rules, task, replayed, user(message)], assistant("Done."));
}

/** Four turns of a chat, and a fifth question that comes after only the first `kept` of them. */
function chatGoingOnFrom(kept) {
  const run = new Run();
  const turns = [0, 1, 2, 3].map((turn) => [user(prose(`q${turn}`)), assistant(prose(`a${turn}`))]);
  for (const [turn, [question, answer]] of turns.entries())
    run.step([rules, ...turns.slice(0, turn).flat(), question], answer);
  return run.step([rules, ...turns.slice(0, kept).flat(), user(prose("last"))], assistant("Hm."));
}

test("a run that was recorded whole has no blind spot", async () => {
  const analysis = await analyse(loop().batch);
  expect(spots(analysis)).toEqual([]);
  expect(verdicts(analysis, { no_findings: FINDING_TYPES })).toEqual({ no_findings: "passed" });
});

test.each([
  ["no tool is recorded", unrecorded, "tools_not_recorded", [1, 2, 3, 4, 5], "truncation"],
  [
    "one run of a tool is not recorded",
    changed((run) => run.tool_calls.splice(2, 1)),
    "results_without_record",
    [3],
    "truncation",
  ],
  [
    "a record lacks its result",
    changed((run) => delete run.tool_calls[1].result_as_returned),
    "results_not_stored",
    [2],
    "tool_result_mismatch",
  ],
  [
    "a record has null for a long result",
    changed((run) => (run.tool_calls[1].result_as_returned = null)),
    "results_not_stored",
    [2],
    "truncation",
  ],
  ...[
    ["an observation has no record", answered(command, `Observation: ${policy}`)],
    ["a tagged result has no record", answered(assistant("One moment."), `<tool_response>${policy}</tool_response>`)],
    ["a call is answered in a message", answered(calls(["c1", "lookup", {}]), `Result: ${policy}`)],
  ].map(([name, run]) => [name, run.batch, "results_in_messages", [1], "truncation"]),
  ["two calls were not captured", changed((run) => run.steps.splice(2, 2)), "calls_not_captured", [2], "model_error"],
  ["the history starts empty", restarted.batch, "history_restarted", [1], "dropped_message"],
  [
    "a response is missing",
    new Run().step([task], undefined, { status: undefined }).batch,
    "no_response",
    [0],
    "model_error",
  ],
  [
    "a model is unknown",
    new Run().step([task], assistant("Hi"), { params: { model: "mine" } }).batch,
    "unknown_window",
    [0],
    "context_pressure",
  ],
])("when %s, a rule that names what is hidden is unmeasured", async (_name, batch, reason, steps, type) => {
  const analysis = await analyse(batch);
  expect(spots(analysis)).toEqual([[reason, steps]]);
  expect(checkedTypes(coverageOf(analysis))).not.toContain(type);
  expect(verdicts(analysis, { no_findings: [type] })).toEqual({ no_findings: "unmeasured" });
});

test.each([
  ["a recorded observation", answered(command, `Observation: ${policy}`, (run) => run.tool("lookup", {}, policy))],
  ["a person's answer to a code sample", answered(assistant("Try:\n```sh\nls\n```"), "Thanks, that worked.")],
  ["a question about tools", answered(assistant("Hello."), "Tool results confuse me. What are they?")],
  ["a chat that keeps its history", chatGoingOnFrom(4)],
])("%s hides nothing", async (_name, run) => {
  expect(coverageOf(await analyse(run.batch)).flatMap(({ types }) => types)).toEqual([]);
});

test("a record without its result leaves an observation unchecked", async () => {
  const run = answered(command, `Observation: ${policy}`, (each) => each.tool("lookup", { id: 77 }));
  expect(verdicts(await analyse(run.batch), { no_findings: ["truncation"] })).toEqual({ no_findings: "unmeasured" });
});

test("a result that never reached the model is not a bare nothing found", async () => {
  const run = answered(assistant("One moment."), "Well?", (each) => each.tool("lookup", {}, policy));
  expect(caveatOf(coverageOf(await analyse(run.batch)))).toMatch(/content was left out/);
});

test.each([
  [3, [3]],
  [1, [1, 2, 3]],
])("a history that stops after turn %i of 4 is not a bare nothing found", async (kept, steps) => {
  const analysis = await analyse(chatGoingOnFrom(kept).batch);
  expect(spots(analysis)).toEqual([["left_behind", steps]]);
  expect(caveatOf(coverageOf(analysis))).toMatch(/content was left out/);
});

test("a rule on truncation says when it had no result to compare", async () => {
  const summaryOf = async (run) =>
    checkRules(await analyse(run.batch), { no_findings: ["truncation"] }).assertions[0].summary;
  expect(await summaryOf(chatGoingOnFrom(4))).toMatch(/No request is known to hold a tool result/);
  expect(await summaryOf(loop())).toBe("No truncation was found.");
});

test("without tool records, the rules that need none still pass", async () => {
  const given = { no_findings: ["dropped_message"], fail_on_severity: "low", max_context: 9000 };
  expect(checkRules(await analyse(unrecorded), given).assertions).toMatchObject([
    { result: "passed" },
    { result: "passed" },
    { result: "passed", summary: "No finding is low or graver, in what could be checked." },
  ]);
});

test("tagged content is not said to have stayed after a turn with empty history", async () => {
  const check = async (text) =>
    verdicts(await analyse({ ...restarted.batch, ...tag(restarted, text) }), { no_tagged_eviction: true });
  expect(await check(policy)).toEqual({ no_tagged_eviction: "unmeasured" });
  expect(await check(rules.content)).toEqual({ no_tagged_eviction: "vacuous" });
});

test("a closing call for a title hides nothing", async () => {
  const answer = assistant(prose("answer"));
  const run = new Run()
    .step([rules, task], answer)
    .step(
      [system("Write a title."), task, answer, user("Write a short title for this conversation.")],
      assistant("A title"),
    );
  const analysis = await analyse(run.batch);
  expect(spots(analysis)).toEqual([["side_calls", [1]]]);
  expect(verdicts(analysis, { no_findings: ["dropped_message"] })).toEqual({ no_findings: "passed" });
});

test("another agent's blind spot leaves a check of one agent alone", async () => {
  const run = loop({ record: () => ({ agent_name: "reader" }) }).step([user("Hi")], assistant("Hi"), {
    agent_name: "greeter",
  });
  const analysis = await analyse({ steps: run.steps });
  const given = { no_findings: ["truncation"] };
  expect(["reader", "greeter"].map((agent) => verdicts(analysis, given, agent).no_findings)).toEqual([
    "unmeasured",
    "passed",
  ]);
});

test("calls that were not captured leave the cost unmeasured, and are never a bare nothing found", async () => {
  const priced = () => loop({ record: () => ({ usage: { prompt_tokens: 100, completion_tokens: 10 } }) });
  const midway = await analyse(changed((run) => run.steps.splice(2, 2), priced()));
  expect(verdicts(midway, { max_cost_usd: 5 })).toEqual({ max_cost_usd: "unmeasured" });
  expect(caveatOf(coverageOf(midway))).toBe("Calls are missing from this trace.");
  const atStart = await analyse(changed((run) => run.steps.splice(0, 2), priced()));
  expect(caveatOf(coverageOf(atStart))).toBe("Earlier calls may be missing from this trace.");
});

test("wrapping is advised only for a tool of which no run is recorded", async () => {
  expect(words(await analyse(unrecorded))).toContain("trace.tool()");
  const wrapped = [
    changed((run) => run.tool_calls.splice(2, 1)),
    // Its only run follows the last step.
    changed((run) => run.tool_calls.splice(0, 5)),
    // The results are of an earlier turn, which has a trace of its own.
    { steps: loop().steps.slice(5) },
  ];
  for (const batch of wrapped) {
    const said = words(await analyse(batch));
    expect(said).toContain("no recorded run was matched");
    expect(said).not.toContain("trace.tool()");
  }
});

test("a result before a request in an unknown format is not said to be in no request", async () => {
  const run = loop({ turns: 1 }).step([], assistant("Hi"), { request: "?" });
  expect(spots(await analyse(run.batch, { unparsed: [1] }))).toEqual([
    ["not_analysed", [1]],
    ["results_not_followed", []],
  ]);
});
