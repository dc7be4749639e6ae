// What agents commonly do on purpose, beside the faults that look most like it.
import { expect, test } from "vitest";
import { alarmsIn } from "../../support/analyse.ts";
import { assistant, calls, prose, result, Run, schema, system, user } from "../../support/chat.ts";
import { loop, output, task } from "../../support/loop.ts";

const rules = system(prose("rules", 6000));

/** A chat whose history keeps the bare question, whatever `send` makes of it. */
function chat(send) {
  const [run, history] = [new Run(), [rules]];
  for (let turn = 0; turn < 4; turn++) {
    const [question, answer] = [prose(`q${turn}`, 80), assistant(prose(`a${turn}`))];
    run.step([...history, ...send(question, output(turn), turn)], answer);
    history.push(user(question), answer);
  }
  return run;
}

function passed(returned, sent) {
  const call = calls(["c", "look", {}]);
  return new Run()
    .step([task], call)
    .tool("look", {}, returned)
    .step([task, call, result("c", sent)], assistant("Done"));
}

function workers() {
  const run = new Run();
  const histories = ["auth", "billing", "search"].map((name) => [
    rules,
    user(`Review the module ${name} and report the bugs in it.`),
  ]);
  for (const turn of [0, 1, 2]) {
    for (const [worker, history] of histories.entries()) {
      const file = turn === 0 ? "README" : `${worker}-${turn}`;
      const call = calls([`c${worker}${turn}`, "read", { file }]);
      run.step(history, call);
      history.push(call, result(`c${worker}${turn}`, prose(file, 3000)));
    }
  }
  return run;
}

const [bad, good] = [assistant('{"name": "Ada", "age": "twenty"}'), assistant('{"name": "Ada", "age": 20}')];
const text = (each) => ({ type: "text", text: each });

test.each(
  Object.entries({
    "context in a message of its own": chat((question, found) => [user(found), user(question)]),
    "context as system text on some turns": chat((question, found, turn) => [
      ...(turn % 2 ? [] : [system(found)]),
      user(question),
    ]),
    "a template that quotes the question": chat((question, found) => [
      user(`Context is below.\n${found}\nAnswer "${question}" briefly.`),
    ]),
    "a reminder on the newest result": loop({
      send: (messages) =>
        messages.with(-1, {
          ...messages.at(-1),
          content: `${messages.at(-1).content} Remember to keep the list of steps current.`,
        }),
    }),
    "a rejected answer that history forgets": new Run()
      .step([rules, task], bad)
      .step([rules, task, bad, user("Validation failed: age must be an integer.")], good)
      .step([rules, task, good, user(prose("next"))], assistant("Done")),
    "a closing title call": new Run()
      .step([rules, task], good)
      .step([task, good, user("Write a title for this conversation.")], assistant("Ada")),
    "workers that begin alike": workers(),
    "a fallback to another model": new Run()
      .step([rules, task], good)
      .step([rules, task, good, user("More")], undefined, { status: 503 })
      .step([rules, task, good, user("More")], assistant("Done"), { params: { model: "gpt-4.1" } }),
    "a Python repr": passed(
      { price: 20, rate: 0.00001, paid: false, note: null },
      "{'price': 20.0, 'rate': 1e-05, 'paid': False, 'note': None}",
    ),
    "a Python word in a wrapper": passed("False, since 3.0 is less", "The tool said False, since 3.0 is less"),
    "an MCP result's structured form": passed(
      { content: [text("It is 21 degrees in Paris")], structuredContent: { degrees: 21 } },
      '{"degrees":21}',
    ),
    "an MCP result's resource": passed(
      { content: [text("Read it."), { type: "resource", resource: { uri: "a://b", text: output(0) } }] },
      `Read it.\n${output(0)}`,
    ),
  }),
)("%s raises no alarm", async (_name, run) => {
  expect(await alarmsIn(run)).toEqual([]);
});

const from3 = (change) => (messages, turn) => (turn < 3 ? messages : change(messages));
const lines = Array.from({ length: 100 }, (_, line) => prose(line, 30));

test.each([
  [
    "a default prompt in place of the real one",
    loop({ send: from3((messages) => messages.with(0, system("You are helpful."))) }),
    "dropped_message",
    3,
  ],
  [
    "a prompt lost as the model changes",
    loop({
      send: from3((messages) => messages.slice(1)),
      record: (turn) => ({ params: { model: turn < 3 ? "gpt-4o" : "gpt-4.1", tools: [schema("read")] } }),
    }),
    "dropped_message",
    3,
  ],
  [
    "most of a prompt cut at a line",
    loop({ send: (messages, turn) => messages.with(0, system(lines.slice(0, turn < 3 ? 40 : 5).join("\n"))) }),
    "truncation",
    3,
  ],
  [
    "calls and results that are never appended",
    loop({ send: (messages) => messages.slice(0, 6) }),
    "dropped_message",
    3,
  ],
  [
    "a flag turned over",
    passed({ order: "A-1001", refundable: false }, "order: A-1001\nrefundable: True"),
    "tool_result_mismatch",
    1,
  ],
  ["a zero replaced", passed({ sku: "A-1001", stock: 0 }, "sku: A-1001\nstock: 12"), "tool_result_mismatch", 1],
  [
    "numbered lines, cut",
    passed(
      lines.join("\n"),
      lines
        .slice(0, 20)
        .map((line, at) => `${at + 1}\t${line}`)
        .join("\n"),
    ),
    "truncation",
    1,
  ],
])("%s is found", async (_name, run, type, step_index) => {
  expect(await alarmsIn(run)).toMatchObject([{ type, step_index }]);
});

test("a break is billed to the retry that paid for it, not to the call that failed", async () => {
  const later = [system(`09:01 ${rules.content}`), task, good, user("More")];
  const run = new Run()
    .step([system(`09:00 ${rules.content}`), task], good)
    .step(later, undefined, { status: 429 })
    .step(later, assistant("Done"));
  expect(await alarmsIn(run)).toMatchObject([
    { type: "cache_break", step_index: 2, count: 1, evidence: { compared_with_step: 0 } },
  ]);
});
