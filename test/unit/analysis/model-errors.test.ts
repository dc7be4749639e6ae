// Calls that fail, and calls that come near the model's limit.
import { expect, test } from "vitest";
import { alarmsIn, findingsIn } from "../../support/analyse.ts";
import { assistant, Run, system } from "../../support/chat.ts";
import { task } from "../../support/loop.ts";

test.each([
  ["a rate limit", { status: 429, response: { error: { message: "Slow down" } } }, "429"],
  ["a server fault", { status: 500, response: "Bad gateway" }, "500"],
  [
    "a dead stream",
    { response: 'data: {"choices":[{"index":0,"delta":{"content":"Hi"}}]}\n\n', outcome: "failed" },
    "stream died",
  ],
  ["no connection", { status: undefined, error: "fetch failed" }, "no whole response"],
  [
    "a refusal",
    { response: { choices: [{ message: { refusal: "I can't help." }, finish_reason: "stop" }] } },
    "refused",
  ],
])("%s is a model error, and only info once a retry succeeds", async (_name, failure, words) => {
  const run = new Run().step([system("It is 09:00."), task], undefined, failure);
  expect(await alarmsIn(run)).toMatchObject([
    { type: "model_error", step_index: 0, detail: expect.stringContaining(words) },
  ]);
  run.step([system("It is 09:01."), task], assistant("Hello"));
  expect([await alarmsIn(run), (await findingsIn(run))[0].detail]).toEqual([
    [],
    expect.stringContaining("retry succeeded"),
  ]);
});

test.each([
  [102_399, []],
  [102_400, [{ type: "context_pressure" }]],
  [300_000, []],
])("%i tokens in a window of 128,000", async (prompt_tokens, expected) => {
  expect(await alarmsIn(new Run().step([task], assistant("Hi"), { usage: { prompt_tokens } }))).toMatchObject(expected);
});
