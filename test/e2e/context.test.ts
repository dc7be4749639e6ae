import { setImmediate } from "node:timers/promises";
import { convertV4MiniflareOptions, Miniflare } from "miniflare";
import OpenAI from "openai";
import { expect, test, vi } from "vitest";
import { currentTrace, withTrace } from "../../sdk/src/context.ts";
import { bundle } from "../support/bundle.ts";
import { listen } from "../support/loopback.ts";
import { ANSWER, sse, startProvider } from "../support/provider.ts";
import { OWNER_KEY, useService } from "../support/service.ts";

const service = useService();

const stored = (trace_id) => service.call("get_trace", { trace_id });
const newClient = (provider) => new OpenAI({ apiKey: "key", baseURL: `${provider.url}/v1` });
const ask = (client, content) => client.chat.completions.create({ model: "m", messages: [{ role: "user", content }] });

test("outside any trace, calls pass through", async () => {
  using provider = await startProvider();
  expect((await ask(currentTrace.wrap(newClient(provider)), "Hi")).choices[0].message.content).toBe(ANSWER);
  expect((await currentTrace.child("helper").fetch(provider.url)).status).toBe(200);
  const add = currentTrace.tool("add", function add(a, b) {
    return a + b;
  });
  expect([add(1, 2), add.name, add.length]).toEqual([3, "add", 2]);
  currentTrace.mark("plan");
  currentTrace.tag("policy", "No refunds");
  currentTrace.record({ request: "{}" });
  expect([currentTrace.id, await currentTrace.flush()]).toEqual(["", { sent: 0, failed: 0 }]);
});

test("tags stay with their request, and marks with their branch", async () => {
  using provider = await startProvider();
  const openai = currentTrace.wrap(newClient(provider));
  async function branch(label) {
    currentTrace.mark(label);
    await setImmediate();
    await ask(openai, label);
  }
  async function serve(name) {
    currentTrace.mark(name);
    await setImmediate();
    currentTrace.tag(name, "No refunds");
    await Promise.all([1, 2].map((n) => withTrace(currentTrace.child(), () => branch(name + n))));
    await ask(openai, name);
    await currentTrace.flush();
    return [name, await stored(currentTrace.id)];
  }
  const served = await Promise.all(["a", "b"].map((name) => withTrace(service.trace(), () => serve(name))));
  for (const [name, { tags, steps }] of served) {
    expect(tags).toMatchObject([{ label: name }]);
    expect(new Set(steps.map((step) => `${step.user_text} ${step.mark}`))).toEqual(
      new Set([name + 1, name + 2, name].map((label) => `${label} ${label}`)),
    );
  }
});

test("a sub-agent made during one request follows each later one", async () => {
  using provider = await startProvider();
  const first = service.trace();
  const researcher = withTrace(first, () => currentTrace.child("researcher"));
  const openai = researcher.wrap(newClient(provider));
  const trace = service.trace({ agent: "lead" });
  await withTrace(trace, async () => {
    researcher.mark("search");
    await ask(openai, "one");
    await withTrace(researcher, () => ask(openai, "two"));
    await ask(currentTrace.wrap(openai), "three");
  });
  expect([await first.flush(), await trace.flush()]).toMatchObject([{ sent: 0 }, { sent: 3 }]);
  expect(await stored(trace.id)).toMatchObject({
    agents: expect.arrayContaining([expect.objectContaining({ name: "researcher", parent: "lead" })]),
    steps: [{ agent_name: "researcher", mark: "search" }, { mark: "search" }, { agent_name: "lead" }],
  });
});

test("a shared client that a request wraps again records once", async () => {
  using provider = await startProvider();
  const trace = service.trace();
  await withTrace(trace, () => ask(trace.wrap(currentTrace.wrap(newClient(provider))), "Hi"));
  expect(await trace.flush()).toEqual({ sent: 1, failed: 0 });
});

test("in workerd, 50 overlapping requests share one client, and cancelling 10 harms none of the rest", async () => {
  const chunk = (content, finish_reason?) => ({ choices: [{ index: 0, delta: { content }, finish_reason }] });
  const open = new Map();
  using provider = await listen((call, response) => {
    const { content } = JSON.parse(call.body).messages[0];
    response.writeHead(200, { "content-type": "text/event-stream" }).write(sse([chunk(content)])[0]);
    open.set(content.split(" ").at(-1), { call, response });
  });
  const logs = [];
  const { script } = await bundle({
    entryPoints: ["test/support/shared-client-worker.ts"],
    external: ["node:*", "cloudflare:*"],
  });
  const agent = new Miniflare(
    convertV4MiniflareOptions({
      cf: false,
      host: "127.0.0.1",
      modules: true,
      script,
      compatibilityDate: "2025-06-01",
      compatibilityFlags: ["nodejs_compat", "enable_request_signal"],
      bindings: { PROVIDER_URL: provider.url, CTXTRAIL_URL: service.url, CTXTRAIL_KEY: OWNER_KEY },
      // Miniflare's own entry Worker would stand between the caller and the cancellation.
      unsafeDirectSockets: [{ host: "127.0.0.1" }],
      handleStructuredLogs: (log) => logs.push(log),
    }),
  );
  try {
    const url = await agent.unsafeGetDirectURL();
    const requests = Array.from({ length: 50 }, (_, n) => {
      const [id, control] = [`shared-${n}`, new AbortController()];
      // Half of the cancelled ones pass the cancellation on to the model, and half are just dropped.
      const reply = fetch(`${url}${id}${n % 2 ? "?signal" : ""}`, { signal: control.signal }).then(
        (response) => response.text(),
        (error) => error.name,
      );
      return { id, control, reply, cancelled: n % 5 === 0 };
    });
    await vi.waitUntil(() => open.size === 50, 60_000);
    for (const { control, reply } of requests.filter((request) => request.cancelled)) {
      control.abort();
      expect(await reply).toBe("AbortError");
    }
    for (const { response } of open.values()) response.end(sse([chunk(" has shipped", "stop"), "[DONE]"]).join(""));

    for (const { id, reply } of requests.filter((request) => !request.cancelled)) {
      expect(await reply).toBe(`The order of ${id} has shipped`);
      await vi.waitFor(async () => expect((await stored(id)).steps).toMatchObject([{ state: "ok", mark: id }]), 60_000);
      expect(await service.bytes(id, 0)).toEqual(open.get(id).call.body);
      expect((await service.call("get_step_context", { trace_id: id, step_index: 0 })).tool_calls).toMatchObject([
        { result_as_returned: `The order of ${id}` },
      ]);
    }
    expect(logs).toEqual([]);
  } finally {
    await agent.dispose();
  }
});
