import { expect, test } from "vitest";
import { assistant, prose, Run, system, user } from "../support/chat.ts";
import { loop, output, window } from "../support/loop.ts";
import { newId, useService } from "../support/service.ts";

const service = useService();

async function explain(run, args = {}) {
  await service.store(run.batch);
  return service.call("explain_trace", { trace_id: run.id, ...args });
}

const troubled = () =>
  loop({
    turns: 50,
    insert: (text, turn) => (turn === 20 ? text.slice(0, 100) : turn === 25 ? output(3) : text),
    send: (messages, turn) =>
      (turn < 30 ? messages : window(messages)).with(0, system(`Now: ${turn}. ${prose("rules", 6000)}`)),
    record: (turn) =>
      ({ 10: { finish: "length" }, 12: { usage: { prompt_tokens: 120_000 } }, 49: { status: 500 } })[turn] ?? {},
  });

test("causes are ranked by harm, under 4 KB a form for 50 steps, and the cursor gives the rest", async () => {
  const run = troubled();
  const first = await explain(run);
  expect(Buffer.byteLength(JSON.stringify(first))).toBeLessThan(4000);
  expect(first.summary).toMatch(/^Found 7 causes in 50 steps\. By harm: truncation at step 21, /);
  expect(first.causes.length).toBeGreaterThanOrEqual(3);
  for (const { detail } of first.causes) expect(JSON.stringify(first).split(detail)).toHaveLength(2);
  const pages = await service.pages("explain_trace", { trace_id: run.id });
  expect(pages.flatMap((page) => page.causes.map(({ type }) => type))).toEqual([
    "truncation",
    "tool_result_mismatch",
    "dropped_message",
    "budget_overflow",
    "model_error",
    "cache_break",
    "context_pressure",
  ]);
  for (const call of first.next_calls)
    expect((await service.result(call.tool, call.arguments)).isError).toBeUndefined();
});

test("a step is explained by what it shows and inherits, not by what came later or passed", async () => {
  const { causes } = await explain(troubled(), { step_index: 23 });
  expect(causes.map(({ type }) => type)).toEqual(["truncation", "cache_break"]);
});

test("a step that has only a slight cut does not borrow the severity of a grave later one", async () => {
  const run = loop({ insert: (whole, turn) => whole.slice(0, { 1: -30, 4: 20 }[turn]) });
  expect((await explain(run, { step_index: 3 })).causes).toMatchObject([{ severity: "low" }]);
});

test("a healthy run gets a short nothing found, with what was and was not checked", async () => {
  const run = loop();
  run.tool_calls.splice(2);
  run.step([], undefined, { request: "not JSON" });
  const answer = await explain(run);
  expect(answer).toMatchObject({
    summary: "Nothing found in 6 steps. Not everything could be checked.",
    causes: [],
    checked: [],
  });
  expect(answer.not_checked.join()).toMatch(/Not analysed: 1 step.*3 tool results/);
  expect(JSON.stringify(answer).length).toBeLessThan(1100);
  expect(await explain(loop())).toMatchObject({
    summary: "Nothing found in 6 steps.",
    checked: expect.arrayContaining(["truncation", "cache_break"]),
  });
});

test("a run that cannot be read is not called healthy", async () => {
  expect((await explain(new Run(newId()).step([], undefined, { request: "?" }))).summary).toMatch(
    /^Nothing could be checked/,
  );
});

test("three calls lead from a customer's id to the faulty step and what the model missed", async () => {
  await service.store(loop({ record: () => ({ metadata: { customer: "c_80" } }) }).batch);
  await service.store(
    loop({
      insert: (text, turn) => (turn === 2 ? text.slice(0, 200) : text),
      record: () => ({ metadata: { customer: "c_81" } }),
    }).batch,
  );
  const { traces } = await service.call("list_traces", { query: "c_81" });
  const { causes, next_calls } = await service.call("explain_trace", { trace_id: traces[0].trace_id });
  expect(causes).toMatchObject([{ type: "truncation", step_index: 3, evidence: { offset: 200 } }]);
  expect((await service.call(next_calls[0].tool, next_calls[0].arguments)).text).toBe(output(2));
});

const search = async (run, query) => {
  await service.store(run.batch);
  return (await service.call("search_context", { trace_id: run.id, query })).matches;
};

test("search gives where a text entered, the last step that saw it, and the step that lost it", async () => {
  expect(await search(loop({ send: window }), output(1).slice(50, 90).toUpperCase())).toMatchObject([
    {
      first_seen: { step_index: 2, path: "messages[4].content", kind: "tool_result" },
      last_seen: { step_index: 3 },
      steps_seen: 2,
      lost_at_step: 4,
      returned_by: [{ tool: "read", reached_model: true }],
    },
  ]);
});

test("search tells when a tool returned a text and the model never got it", async () => {
  const run = loop({ insert: (text) => text.slice(0, 200) });
  for (const turn of [1, 5]) {
    expect(await search(run, output(turn).slice(-40))).toMatchObject([
      {
        first_seen: null,
        returned_by: [{ tool_call: `t${turn}`, reached_model: false }],
        summary: expect.stringContaining("did not get it"),
      },
    ]);
  }
});

test.each(['say "Grüße" (a.b*)', "line one\r\nline two", "C:\\temp 100%_"])(
  "search finds %j as typed, inside escaped JSON too",
  async (text) => {
    const ascii = JSON.stringify({ text }).replaceAll(
      /[^ -~]/g,
      (each) => `\\u${each.charCodeAt(0).toString(16).padStart(4, "0")}`,
    );
    for (const content of [text, ascii]) {
      const run = new Run(newId()).step([user(content)], assistant("Hi"));
      expect([await search(run, ` ${text.replace("\r\n", " ")} `), await search(run, `${text}x`)]).toMatchObject([
        [{ steps_seen: 1 }],
        [],
      ]);
    }
  },
);

test("with no trace id, search goes through recent traces in pages, and finds each once", async () => {
  const word = newId("needle");
  const runs = Array.from({ length: 60 }, (_, n) =>
    new Run(newId(), Date.now() + n).step([user(n % 2 ? word : "hay")], assistant("Hi")),
  );
  await service.store({ steps: runs.flatMap((run) => run.steps) });
  const pages = await service.pages("search_context", { query: word, max_bytes: 6000 });
  expect(pages.length).toBeGreaterThan(1);
  expect(pages.flatMap((page) => page.matches.map((match) => match.trace_id))).toEqual(
    runs
      .filter((_, n) => n % 2)
      .map((run) => run.id)
      .reverse(),
  );
});

test("search takes no notice of spacing beside punctuation", async () => {
  const run = new Run(newId()).step([user('{"status":"refunded"}')], assistant("Hi"));
  expect(await search(run, '"status": "refunded"')).toHaveLength(1);
});

test("get_trace has the start of each result that a step was given, and of a failed call's error", async () => {
  const refusal = { status: 400, response: { error: { message: "Unknown parameter: temprature." } } };
  const run = loop({ turns: 2, record: (turn) => (turn === 1 ? refusal : {}) });
  await service.store(run.batch);
  expect((await service.call("get_trace", { trace_id: run.id })).steps[1]).toMatchObject({
    tool_results: [{ tool: "read", text: expect.stringContaining(output(0).slice(0, 70)) }],
    error: "Unknown parameter: temprature.",
  });
});
