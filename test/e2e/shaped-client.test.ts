import { expect, test } from "vitest";
import { assistant, completion, user } from "../support/chat.ts";
import { anthropic, ANSWER } from "../support/provider.ts";
import { useService } from "../support/service.ts";

const service = useService();
const step = (trace, step_index = 0) => service.call("get_step_context", { trace_id: trace.id, step_index });

class Homemade {
  #name = "homemade";
  chat = Object.freeze({
    completions: { create: async (request) => ({ ...completion(assistant("Hi")), model: request.model }) },
  });
  messages = {
    async *create(request) {
      yield* anthropic(request).events;
    },
  };
  responses = {
    create: () => Promise.reject(Object.assign(new Error("Input exceeds the context window"), { status: 400 })),
  };

  name() {
    return this.#name;
  }
}

test("a client with no fetch keeps its type and methods, and its calls are recorded as reserialized", async () => {
  const trace = service.trace();
  const client = trace.wrap(Object.freeze(new Homemade()));
  const request = { model: "own", messages: [user("Hello")] };
  const reply = client.chat.completions.create(request);
  request.messages.push(user("Too late"));
  expect([client instanceof Homemade, client.name(), (await reply).model]).toEqual([true, "homemade", "own"]);
  expect(await trace.flush()).toEqual({ sent: 1, failed: 0 });
  expect(await step(trace)).toMatchObject({
    fidelity: "reserialized",
    state: "ok",
    model_call: { messages: [user("Hello")] },
  });
});

test("its stream is passed on and folded, and one that is stopped or never read still has its step", async () => {
  const trace = service.trace();
  const request = { model: "claude", system: "Be brief.", messages: [user("Hello")] };
  const open = () => trace.wrap(new Homemade()).messages.create(request);
  expect(await Array.fromAsync(open())).toEqual(anthropic(request).events);
  for await (const event of open()) if (event.delta) break;
  open();
  await trace.flush();
  expect([await step(trace), await step(trace, 1), await step(trace, 2)]).toMatchObject([
    { state: "ok", model_call: { response: { content: [{ text: ANSWER }] } } },
    { state: "aborted" },
    { state: "no_response" },
  ]);
});

test("its error reaches the caller, and is understood", async () => {
  const trace = service.trace();
  await expect(trace.wrap(new Homemade()).responses.create({ model: "own", input: "Hello" })).rejects.toMatchObject({
    status: 400,
  });
  await trace.flush();
  expect(await service.findings(trace.id)).toMatchObject([{ type: "budget_overflow" }]);
});

test("setting a property reaches the client, and a caller's abort is no alarm", async () => {
  const trace = service.trace();
  const client = { messages: { create: async (_request, { signal }) => signal.throwIfAborted() } };
  const wrapped = Object.assign(trace.wrap(client), { apiKey: "new" });
  await expect(wrapped.messages.create({ messages: [] }, { signal: AbortSignal.abort() })).rejects.toThrow(/abort/);
  await trace.flush();
  expect([client.apiKey, (await step(trace)).state]).toEqual(["new", "aborted"]);
});
