// Shapes of run in which nothing is wrong.
import { expect, test } from "vitest";
import { alarmsIn } from "../../support/analyse.ts";
import { assistant, prose, Run, schema, system, user } from "../../support/chat.ts";
import { loop, output, rules } from "../../support/loop.ts";

test.each([
  ["a plain loop", {}],
  [
    "results sent as wrapped JSON",
    { insert: (text) => [{ type: "text", text: JSON.stringify({ result: text }, null, 2) }] },
  ],
  [
    "a side call with its own instructions",
    { after: (run, messages) => run.step([system("Write a title."), ...messages.slice(-2)], assistant("A title")) },
  ],
  [
    "a side call with no instructions",
    { after: (run, messages) => run.step([...messages.slice(1), user("Is this safe?")], assistant("Yes")) },
  ],
  [
    "a fan-out under one system prompt",
    {
      after: (run, _messages, turn) =>
        [1, 2].map((n) =>
          run.step([rules, user(prose(`${turn} ${n}`))], assistant(prose(n)), { params: { tools: [schema("read")] } }),
        ),
    },
  ],
  [
    "a regenerated answer",
    {
      after: (run, messages) => run.step(messages, assistant(prose("again")), { params: { tools: [schema("read")] } }),
    },
  ],
  [
    "a note appended to each call",
    { send: (messages, turn) => [...messages, user(`Screen: ${prose(`screen ${turn}`, 900 - 150 * turn)}`)] },
  ],
  [
    "a one-token classifier",
    { record: () => ({ finish: "length", params: { max_tokens: 1, tools: [schema("read")] } }) },
  ],
])("%s raises no alarm", async (_name, shape) => {
  expect(await alarmsIn(loop(shape))).toEqual([]);
});

test("context that is retrieved for the newest question only raises no alarm", async () => {
  const run = new Run();
  const history = [rules];
  for (let turn = 0; turn < 4; turn++) {
    const [question, answer] = [prose(`q${turn}`, 60), assistant(prose(`a${turn}`))];
    run.step([...history, user(`Context:\n${output(turn)}\n\nQuestion: ${question}`)], answer);
    history.push(user(question), answer);
  }
  expect(await alarmsIn(run)).toEqual([]);
});
