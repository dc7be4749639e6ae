import { expect, test } from "vitest";
import { alarmsIn, findingsIn } from "../../support/analyse.ts";
import { assistant, calls, prose, result, Run, system, user } from "../../support/chat.ts";
import { rules, task } from "../../support/loop.ts";

function repeating(args, answer, { ask = () => [], turns = 5 } = {}) {
  const run = new Run();
  const messages = [rules, task];
  for (let turn = 0; turn < turns; turn++) {
    const call = calls([`c${turn}`, "status", args(turn)]);
    run.step(messages, call);
    messages.push(call, result(`c${turn}`, answer(turn)), ...ask(turn));
  }
  return run;
}

test("the same call with the same result is a loop from its third time, and a cycle from its fourth", async () => {
  expect(
    await alarmsIn(
      repeating(
        () => ({}),
        () => "No such job.",
      ),
    ),
  ).toMatchObject([{ type: "repeated_tool_call", step_index: 3, last_step: 4, evidence: { tool: "status" } }]);
  const cycle = (turns) =>
    alarmsIn(
      repeating(
        (turn) => ({ job: turn % 2 }),
        () => "No such job.",
        { turns },
      ),
    );
  expect([await cycle(8), await cycle(9)]).toMatchObject([[], [{ type: "repeated_tool_call" }]]);
});

test.each([
  [
    "other arguments",
    repeating(
      (page) => ({ page }),
      () => "ok",
    ),
  ],
  [
    "other results",
    repeating(
      () => ({}),
      (turn) => `${turn}0% done`,
    ),
  ],
  [
    "a user asking each time",
    repeating(
      () => ({}),
      () => "No such job.",
      { ask: () => [assistant("Not yet."), user("And now?")] },
    ),
  ],
])("a repeated call with %s is no loop", async (_name, run) => {
  expect(await findingsIn(run)).toEqual([]);
});

test.each(['{"state":"running"}', "queued", "The export is not ready yet."])(
  "asking again after %s is polling, until it has gone on for twelve turns",
  async (answer) => {
    const polling = (turns) =>
      alarmsIn(
        repeating(
          () => ({}),
          () => answer,
          { turns },
        ),
      );
    expect(await polling(12)).toEqual([]);
    expect(await polling(13)).toMatchObject([{ type: "repeated_tool_call", severity: "low", step_index: 12 }]);
  },
);

test("agents that hand the work back and forth are in a loop, whatever reasons they give", async () => {
  const run = new Run();
  const messages = [task];
  for (let turn = 0; turn < 10; turn++) {
    const [agent, other] = turn % 2 ? ["billing", "triage"] : ["triage", "billing"];
    const call = calls([`c${turn}`, `transfer_to_${other}`, { reason: prose(turn, 40) }]);
    run.step([system(prose(agent, 400)), ...messages], call, { agent_name: agent });
    messages.push(call, result(`c${turn}`, `Transferred to ${other}.`));
  }
  const alarms = await alarmsIn(run);
  expect(alarms[0]).toMatchObject({ type: "repeated_tool_call", detail: expect.stringContaining("Agents handed") });
});

test("agents that answer each other with the same words are in a loop, and a person who repeats them is not", async () => {
  const words = { writer: "Thank you, that is all from me.", critic: "You are welcome, and goodbye." };
  function talk(agents) {
    const run = new Run();
    const histories = {
      writer: [system(prose("writer")), task],
      critic: [system(prose("critic")), user(words.writer)],
    };
    for (let turn = 0; turn < 5; turn++) {
      for (const agent of agents) {
        run.step(histories[agent], assistant(words[agent]), { agent_name: agent });
        histories[agent].push(assistant(words[agent]), user(agent === "writer" ? words.critic : words.writer));
      }
    }
    return alarmsIn(run);
  }
  expect((await talk(["writer", "critic"]))[0]).toMatchObject({ detail: expect.stringContaining("Agents exchanged") });
  expect(await talk(["writer"])).toEqual([]);
});
