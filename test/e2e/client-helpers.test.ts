// A wrapped client keeps its promises, streams and helpers.
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";
import { afterAll, beforeAll, expect, test } from "vitest";
import { ANSWER, startProvider } from "../support/provider.ts";
import { useService } from "../support/service.ts";

const service = useService();
let provider;
beforeAll(async () => void (provider = await startProvider()));
afterAll(() => provider.close());

const clients = {
  openai: () => new OpenAI({ baseURL: `${provider.url}/v1`, apiKey: "k", maxRetries: 0 }),
  anthropic: () => new Anthropic({ baseURL: provider.url, apiKey: "k", maxRetries: 0 }),
};
const create = (client, more, options) =>
  (client.chat?.completions ?? client.messages).create(
    { model: "m", max_tokens: 50, messages: [{ role: "user", content: "Count" }], ...more },
    options,
  );
const head = ({ status, headers, url }) => ({ status, url, headers: [...headers].filter(([name]) => name !== "date") });

const uses = {
  async withResponse(client, stream) {
    const { data, response, request_id } = await create(client, { stream }).withResponse();
    return { data: stream ? await Array.fromAsync(data) : data, request_id, ...head(response) };
  },
  async asResponse(client, stream) {
    const response = await create(client, { stream }).asResponse();
    return { text: await response.text(), ...head(response) };
  },
};

async function expectSameAsUntraced(vendor, use, steps = 1) {
  const trace = service.trace();
  const traced = await use(trace.wrap(clients[vendor]()));
  expect(traced).toEqual(await use(clients[vendor]()));
  expect(await trace.flush()).toEqual({ sent: steps, failed: 0 });
  expect((await service.call("get_trace", { trace_id: trace.id })).steps.map((step) => step.state)).toEqual(
    Array(steps).fill("ok"),
  );
  return traced;
}

const promiseCases = Object.keys(clients).flatMap((vendor) =>
  Object.keys(uses).flatMap((helper) => [false, true].map((stream) => ({ vendor, helper, stream }))),
);

test.each(promiseCases)(
  "$vendor .$helper() with stream $stream gives the same data, status and headers",
  async ({ vendor, helper, stream }) => {
    expect(await expectSameAsUntraced(vendor, (client) => uses[helper](client, stream))).toMatchObject({ status: 200 });
  },
);

test.each(Object.keys(clients))("%s .tee() and .toReadableStream() give the same chunks", async (vendor) => {
  const [left, right] = await expectSameAsUntraced(vendor, async (client) =>
    Promise.all((await create(client, { stream: true })).tee().map((half) => Array.fromAsync(half))),
  );
  expect(left).toEqual(right);
  const text = await expectSameAsUntraced(vendor, async (client) =>
    new Response((await create(client, { stream: true })).toReadableStream()).text(),
  );
  expect(text).toContain("ten ✓");
});

test(".stream().finalChatCompletion() gives the same completion", async () => {
  const final = await expectSameAsUntraced("openai", (client) =>
    client.chat.completions
      .stream({ model: "m", messages: [{ role: "user", content: "Count" }] })
      .finalChatCompletion(),
  );
  expect(final.choices[0].message.content).toBe(ANSWER);
});

test("a three-turn runTools gives three steps, with its tool's results joined", async () => {
  const trace = service.trace();
  const count = trace.tool("count", function count({ n }) {
    return { next: n + 1 };
  });
  const tools = [
    { type: "function", function: { function: count, parse: JSON.parse, parameters: { type: "object" } } },
  ];
  const runner = trace
    .wrap(clients.openai())
    .chat.completions.runTools({ model: "m", messages: [{ role: "user", content: "Count" }], tools });
  expect(await runner.finalContent()).toBe(ANSWER);
  expect(await trace.flush()).toEqual({ sent: 5, failed: 0 });
  const { tool_calls } = await service.call("get_step_context", { trace_id: trace.id, step_index: 1 });
  expect(tool_calls).toMatchObject([
    {
      phase: "received",
      args_raw: { n: 0 },
      result_as_returned: { next: 1 },
      result_as_inserted: '{"next":1}',
      comparison: "same",
    },
    { phase: "requested", args_raw: { n: 1 }, result_as_returned: { next: 2 }, inserted_at_step: 2 },
  ]);
  expect(await service.findings(trace.id)).toEqual([]);
});

test.each([
  ["break", "aborted"],
  ["an AbortSignal", "aborted"],
  ["a reset", "failed"],
])("a stream stopped by %s keeps its request, its two chunks and its cause", async (how, state) => {
  const trace = service.trace();
  const control = new AbortController();
  const stream = await create(
    trace.wrap(clients.openai()),
    { model: "stalls", stream: true },
    { signal: control.signal },
  );
  const call = provider.received.at(-1);
  const read = async (seen = 0) => {
    for await (const _ of stream) {
      if (++seen < 2) continue;
      if (how === "break") break;
      if (how === "a reset") provider.stalled.at(-1).destroy();
      else control.abort();
    }
  };
  expect(
    await read().then(
      () => "ended",
      () => "threw",
    ),
  ).toBe(how === "a reset" ? "threw" : "ended");
  await call.closed;
  expect(await trace.flush()).toEqual({ sent: 1, failed: 0 });

  const step = await service.call("get_step_context", { trace_id: trace.id, step_index: 0 });
  expect(step).toMatchObject({
    state,
    model_call: { token_counts: { prompt_tokens: null, completion_tokens: null }, cost_usd: null },
  });
  expect(step.model_call.response.choices[0].message.content).toBe("one two ");
  expect(await service.bytes(trace.id, 0)).toEqual(call.body);
  expect((await service.bytes(trace.id, 0, "response")).toString()).toBe(call.sent);
});

test("changing the messages before, during and after a call does not change what is stored", async () => {
  const trace = service.trace();
  const openai = trace.wrap(clients.openai());
  const first = provider.received.length;
  const messages = [{ role: "user", content: "Start" }];
  for (let step = 0; step < 50; step++) {
    const pending = create(openai, { messages });
    messages.push({ role: "user", content: `before the await ${step}` });
    setImmediate(() => (messages[0].content = `in flight ${step}`));
    await pending;
    messages.at(-1).content = `after ${step}`;
  }
  expect(await trace.flush()).toEqual({ sent: 50, failed: 0 });
  for (const [index, call] of provider.received.slice(first).entries())
    expect(await service.bytes(trace.id, index)).toEqual(call.body);
});

test("wrapping twice records once, and leaves the original client unrecorded", async () => {
  const trace = service.trace();
  const original = clients.openai();
  const wrapped = trace.wrap(trace.wrap(original));
  expect(wrapped).toBeInstanceOf(OpenAI);
  await create(wrapped);
  await create(original);
  expect(await trace.flush()).toEqual({ sent: 1, failed: 0 });
});
