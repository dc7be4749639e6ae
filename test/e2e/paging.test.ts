import * as fc from "fast-check";
import { expect, test } from "vitest";
import {
  assistant,
  calls,
  CHAT_URL,
  completion,
  prose,
  result,
  Run,
  schema,
  START,
  system,
  user,
} from "../support/chat.ts";
import { newId, useService } from "../support/service.ts";

const service = useService();
const joined = (pages) => pages.map((page) => page.text).join("");

/** A value as the request had it, read through its stub if it has one. */
async function unstub(value, trace_id, step_index, max_bytes) {
  if (!value?.stub) return value;
  const path = value.path ?? value.read_with.arguments.path;
  return JSON.parse(
    joined(await service.pages("read_block", { trace_id, step_index, path, format: "json", max_bytes })),
  );
}

const piece = fc.constantFrom("a", "word ", '"', "\\", "\n", "\u0000", "\u001b", "é", "語", "👩‍👩‍👧", "\ud83d", "\u2028");
const text = fc
  .tuple(fc.array(piece, { maxLength: 12 }), fc.oneof(fc.nat(3), fc.nat(300)))
  .map(([pieces, times]) => pieces.join("").repeat(times));

test("pages join to the whole, and none passes the cap", async () => {
  await fc.assert(
    fc.asyncProperty(
      fc.array(text, { minLength: 1, maxLength: 12 }),
      text,
      fc.integer({ min: 2200, max: 12_000 }),
      async (texts, note, max_bytes) => {
        const messages = texts.map((content, at) => (at % 2 ? assistant(content) : user(content)));
        const params = { note, tools: [schema("read", note)] };
        const run = new Run(newId())
          .step([system(note)], assistant(note), { metadata: { note } })
          .tool("read", { note }, note)
          .step(messages, assistant(note), { params });
        await service.store(run.batch);
        const trace_id = run.id;
        const step = { trace_id, step_index: 1, max_bytes };
        const whole = (value) => unstub(value, trace_id, 1, max_bytes);

        expect(joined(await service.pages("get_step_context", { ...step, view: "raw" }))).toBe(run.steps[1].request);
        const calls = (await service.pages("get_step_context", step)).map((page) => page.model_call);
        expect(await Promise.all(calls.flatMap((call) => call.messages).map(whole))).toEqual(messages);
        const shown = Object.assign({}, ...calls.map((call) => call.params));
        expect({
          note: shown.note.stub ? joined(await service.pages("read_block", { ...step, path: "note" })) : shown.note,
          tools: await whole(shown.tools),
        }).toEqual(params);

        const blocks = (await service.pages("get_step_context", { ...step, view: "outline" }))
          .flatMap((page) => page.blocks)
          .slice(1);
        const read = await Promise.all(
          blocks.map(async ({ block_index }) => joined(await service.pages("read_block", { ...step, block_index }))),
        );
        expect(read).toEqual(texts.filter(Boolean));

        const diff = await service.pages("diff_step_contexts", { trace_id, step_a: 0, step_b: 1, max_bytes });
        const added = diff.flatMap((page) => page.added_messages);
        expect(await Promise.all(added.map(({ message }) => whole(message)))).toEqual(messages);
        expect((await service.pages("get_trace", { trace_id, max_bytes })).flatMap((page) => page.steps)).toHaveLength(
          2,
        );
        await service.pages("get_step_context", { ...step, step_index: 0 });
        await service.pages("list_traces", { query: trace_id, max_bytes });
      },
    ),
    { seed: 20_261_225, numRuns: 25, endOnFailure: true },
  );
});

test("no result passes the cap however small, error results included", async () => {
  const run = new Run(newId())
    .step([user(prose(1, 3000))], assistant("Hi"))
    .step([user(prose(2, 3000))], assistant("Hi"));
  await service.store(run.batch);
  const { tools } = await (await service.connect()).listTools();
  const valid = { trace_id: run.id, step_index: 0, step_a: 0, step_b: 1, path: "messages[0]" };
  let [errors, answers] = [0, 0];
  await fc.assert(
    fc.asyncProperty(
      fc.constantFrom(...tools),
      fc.integer({ min: 500, max: 3000 }),
      fc.nat(20),
      text,
      async (tool, max_bytes, which, junk) => {
        const names = Object.keys(tool.inputSchema.properties).filter((name) => name !== "max_bytes");
        const args = {
          ...Object.fromEntries(names.map((name) => [name, valid[name]])),
          ...(which < 12 && { [names[which] ?? junk]: junk }),
          max_bytes,
        };
        const result = await service.result(tool.name, args);
        expect(Buffer.byteLength(JSON.stringify({ jsonrpc: "2.0", id: 100_000, result }))).toBeLessThanOrEqual(
          max_bytes,
        );
        expect(result.content[0].text).not.toMatch(/^internal/);
        if (result.isError) errors++;
        else answers++;
      },
    ),
    { seed: 7, numRuns: 300 },
  );
  expect(Math.min(errors, answers)).toBeGreaterThan(30);
});

test("a max_bytes that is too small names one that works", async () => {
  const run = new Run(newId()).step([user("Hi")], assistant("Hi"));
  await service.store(run.batch);
  const args = { trace_id: run.id, max_bytes: 600 };
  const [, needed] = /Use ([\d,]+) or more/.exec((await service.result("get_trace", args)).content[0].text);
  expect((await service.call("get_trace", { ...args, max_bytes: Number(needed.replace(",", "")) })).steps).toHaveLength(
    1,
  );
});

test("a 500-step run with a 1 MB message of CJK and emoji fits every tool's defaults", async () => {
  const giant = "文脈🙂漢字".repeat(65_536);
  const trace = service.trace();
  const messages = [user(giant)];
  for (let step = 0; step < 500; step++) {
    const reply = calls([`c${step}`, "next", { step }]);
    trace.record({
      url: CHAT_URL,
      request: { model: "gpt-4o", messages },
      response: completion(reply, { usage: { prompt_tokens: 300_000, completion_tokens: 5 } }),
    });
    messages.push(reply, result(`c${step}`, `result ${step}`));
    if (step % 20 === 0) expect((await trace.flush()).failed).toBe(0);
  }
  expect((await trace.flush()).failed).toBe(0);
  const trace_id = trace.id;
  const all = async (tool, list, args) => (await service.pages(tool, { trace_id, ...args })).flatMap(list);

  expect((await all("get_trace", (page) => page.steps)).map((step) => step.step_index)).toEqual([...Array(500).keys()]);
  expect(await all("get_token_accounting", (page) => page.breakdown)).toHaveLength(500);
  expect((await service.findings(trace_id)).map((each) => each.type)).not.toContain("dropped_message");
  expect(await all("diff_step_contexts", (page) => page.added_messages, { step_a: 0, step_b: 499 })).toHaveLength(998);
  expect(await all("get_step_context", (page) => page.blocks, { step_index: 499, view: "outline" })).toHaveLength(999);
  const [stub, ...rest] = await all("get_step_context", (page) => page.model_call.messages, { step_index: 499 });
  expect(rest).toEqual(messages.slice(1, 999));
  expect(joined(await service.pages(stub.read_with.tool, stub.read_with.arguments)) === giant).toBe(true);
  expect(
    joined(await service.pages("get_step_context", { trace_id, step_index: 0, view: "raw" })) ===
      JSON.stringify({ model: "gpt-4o", messages: [user(giant)] }),
  ).toBe(true);

  const read = async (uri) => (await (await service.mcp).readResource({ uri })).contents[0].text;
  expect(JSON.parse(await read(`trace://${trace_id}/step/499`))).toMatchObject({
    truncated: true,
    read_with: { tool: "get_step_context" },
  });
  expect(Buffer.byteLength(JSON.stringify(await read(`trace://${trace_id}`)))).toBeLessThan(50_000);
}, 300_000);

test("a cursor stays with its step when a late step renumbers it", async () => {
  const run = new Run(newId());
  for (let step = 0; step < 12; step++) run.step([user(prose(step, 3000))], assistant("Hi"));
  await service.store(run.batch);
  const [raw, list] = [
    { trace_id: run.id, step_index: 3, view: "raw", max_bytes: 8000 },
    { trace_id: run.id, max_bytes: 6000 },
  ];
  const [firstRaw, firstList] = [await service.call("get_step_context", raw), await service.call("get_trace", list)];
  await service.store({ steps: [{ trace_id: run.id, step_id: "late", started_at: START, request: "{}" }] });

  const secondRaw = await service.call("get_step_context", { ...raw, cursor: firstRaw.continuation_cursor });
  expect([secondRaw.step_index, firstRaw.text + secondRaw.text]).toEqual([4, run.steps[3].request]);
  const secondList = await service.call("get_trace", { ...list, max_bytes: undefined, cursor: firstList.next_cursor });
  expect([...firstList.steps, ...secondList.steps].map((step) => step.step_id)).toEqual(
    run.steps.map((step) => step.step_id),
  );
});
