import { expect, test } from "vitest";
import { alarmsIn, findingsIn } from "../../support/analyse.ts";
import { assistant, calls, result, Run, user } from "../../support/chat.ts";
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
        () => "queued",
      ),
    ),
  ).toMatchObject([{ type: "repeated_tool_call", step_index: 3, last_step: 4, evidence: { tool: "status" } }]);
  const cycle = (turns) =>
    alarmsIn(
      repeating(
        (turn) => ({ job: turn % 2 }),
        () => "queued",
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
      () => "queued",
      { ask: () => [assistant("Not yet."), user("And now?")] },
    ),
  ],
])("a repeated call with %s is no loop", async (_name, run) => {
  expect(await findingsIn(run)).toEqual([]);
});
