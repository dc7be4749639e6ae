import { expect, test } from "vitest";
import { assistant, calls, prose, result, Run, schema, system, user } from "../support/chat.ts";
import { newId, useService } from "../support/service.ts";

const service = useService();
const [u1, a1, u2, a2, u3] = [user(prose(1)), assistant(prose(2)), user(prose(3)), assistant(prose(4)), user(prose(5))];
const NOTHING = { added: 0, removed: 0, changed: 0, moved: 0, tools: 0, params: 0 };

async function diff(before, after, [recordA, recordB] = [], args = {}) {
  const run = new Run(newId()).step(before, undefined, recordA).step(after, undefined, recordB);
  await service.store(run.batch);
  return service.call("diff_step_contexts", { trace_id: run.id, step_a: 0, step_b: 1, ...args });
}

test("a sliding window is removals and additions, not a change at every index", async () => {
  expect(await diff([system("Help."), u1, a1, u2], [system("Help."), u2, a2, u3])).toMatchObject({
    removed_messages: [
      { index: 1, message: u1 },
      { index: 2, message: a1 },
    ],
    added_messages: [
      { index: 2, message: a2 },
      { index: 3, message: u3 },
    ],
    changed_messages: [],
  });
});

test("the compact view of a small change to a long request is small", async () => {
  const rules = (day) => system(`${prose("a", 5000)} Today is ${day}. ${prose("b", 5000)}`);
  const long = user(prose("long", 5000));
  const compact = await diff([rules("Monday"), u1], [rules("Tuesday"), u1, a1, long], [], { view: "compact" });
  expect(compact).toMatchObject({
    changed_messages: [{ index: 0, diff: expect.stringContaining("[-Monday-]{+Tuesday+}") }],
    added_messages: [
      { index: 2, role: "assistant" },
      {
        index: 3,
        role: "user",
        bytes: long.content.length,
        preview: expect.stringContaining(long.content.slice(0, 99)),
      },
    ],
  });
  expect(JSON.stringify(compact).length).toBeLessThan(1500);
});

test("an edit comes with a compact inline diff", async () => {
  const rules = (day) => system(`${prose("a", 2000)} Today is ${day}. ${prose("b", 2000)}`);
  const { changed_messages } = await diff([rules("Monday"), u1], [rules("Friday"), u1]);
  expect(changed_messages).toEqual([
    {
      index: 0,
      index_a: 0,
      before: rules("Monday"),
      after: rules("Friday"),
      diff: expect.stringMatching(/^….{40}\[-Monday-\]\{\+Friday\+\}.{39}…$/),
    },
  ]);
});

test("a moved message is moved, and an unrelated replacement is no edit", async () => {
  expect((await diff([u1, a1, u2, a2], [a1, u2, a2, u1])).moved_messages).toEqual([{ index: 3, index_a: 0 }]);
  expect((await diff([u1, a1, u2], [u1, a1, u3])).counts).toMatchObject({ ...NOTHING, added: 1, removed: 1 });
});

test("tools and parameters are compared, and diff_type picks what is listed", async () => {
  const records = [
    {
      params: { temperature: 0, seed: 1, tools: [schema("a"), schema("b"), schema("c"), schema("d"), schema("e")] },
      usage: { prompt_tokens: 10 },
    },
    {
      params: {
        model: "gpt-5",
        temperature: 1,
        tools: [schema("b"), schema("c"), schema("a"), schema("d", "Is new."), schema("f")],
      },
    },
  ];
  const all = await diff([u1], [u1, a1], records);
  expect(all.changed_tools.map(({ name, change }) => `${name} ${change}`)).toEqual([
    "e removed",
    "f added",
    "d changed",
    "a moved",
  ]);
  expect(all.changed_params).toMatchObject([
    { name: "model", before: "gpt-4o", after: "gpt-5" },
    { name: "temperature", before: 0, after: 1 },
    { name: "seed", change: "removed" },
  ]);
  expect(all.token_delta).toEqual({ prompt: null, completion: null });
  expect(await diff([u1], [u1, a1], records, { diff_type: "tools" })).toMatchObject({
    changed_tools: all.changed_tools,
    changed_params: [],
    added_messages: [],
  });
});

test("cache markers, renamed call ids and JSON spacing are not content", async () => {
  const marked = user([{ type: "text", text: u1.content, cache_control: { type: "ephemeral" } }]);
  const spaced = calls(["other", "read", {}]);
  spaced.tool_calls[0].function.arguments = '{ "b": 2,  "a": 1 }';
  const answer = await diff(
    [marked, calls(["c1", "read", { a: 1, b: 2 }]), result("c1", "x")],
    [u1, spaced, result("other", "x")],
  );
  expect(answer).toMatchObject({
    counts: { ...NOTHING, unchanged: 3 },
    notes: [expect.stringContaining("only in form")],
  });
});

test("a change beside a message's text is a change", async () => {
  const { changed_messages } = await diff(
    [system("Help."), { ...u1, name: "ann" }],
    [
      { ...system("Help."), role: "developer" },
      { ...u1, name: "bob" },
    ],
  );
  expect(changed_messages.map((each) => each.diff)).toEqual([
    expect.stringContaining("[-system-]{+developer+}"),
    expect.stringContaining("[-ann-]{+bob+}"),
  ]);
});

test("a system prompt outside the messages is compared, across traces too", async () => {
  const [a, b] = ["Be kind and brief.", "Be blunt and brief."].map((prompt) =>
    new Run(newId()).step([u1], assistant("Hi"), {
      url: "https://api.anthropic.com/v1/messages",
      params: { system: prompt },
      usage: { prompt_tokens: prompt.length, completion_tokens: 2 },
    }),
  );
  await service.store({ steps: [...a.steps, ...b.steps] });
  expect(
    await service.call("diff_step_contexts", {
      trace_id: a.id,
      step_a: 0,
      trace_id_b: b.id,
      step_b: 0,
      diff_type: "messages",
    }),
  ).toMatchObject({
    changed_params: [{ name: "system", diff: "Be [-kind-]{+blunt+} and brief." }],
    token_delta: { prompt: 1, completion: 0 },
  });
});

test("without step_a, a step is compared with the one that it continues", async () => {
  const run = new Run(newId())
    .step([u1], a1)
    .step([system("Write a title."), user("…")], assistant("Title"))
    .step([u1, a1, u2], a2);
  await service.store(run.batch);
  expect(await service.call("diff_step_contexts", { trace_id: run.id, step_b: 2 })).toMatchObject({
    step_a: 0,
    counts: { ...NOTHING, added: 2 },
  });
});
