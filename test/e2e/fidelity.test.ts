import { createHash } from "node:crypto";
import { gunzipSync } from "node:zlib";
import { expect, test, vi } from "vitest";
import { bundle, edgeWorker } from "../support/bundle.ts";
import { makeCalls } from "../support/fidelity-agent.ts";
import { ANSWER, startProvider } from "../support/provider.ts";
import { newId, OWNER_KEY, useService } from "../support/service.ts";

const service = useService(async () => {
  const { script } = await bundle({ entryPoints: ["test/support/agent-worker.ts"], external: ["node:*"] });
  return { workers: [edgeWorker("agent", script)] };
});

async function untraced() {
  using provider = await startProvider();
  return { results: await makeCalls(provider.url), received: provider.received };
}

async function expectStoredAsReceived(id, provider) {
  const calls = provider.received.filter((call) => call.method === "POST");
  expect(calls).toHaveLength(12);
  await vi.waitFor(
    async () =>
      expect((await service.call("get_trace", { trace_id: id })).steps.map((step) => step.state)).toEqual(
        calls.map((call) => (call.sent.includes("overloaded") ? "error" : "ok")),
      ),
    20_000,
  );
  for (const [step_index, call] of calls.entries()) {
    expect((await service.bytes(id, step_index)).equals(call.body), `request ${step_index}`).toBe(true);
    expect((await service.bytes(id, step_index, "response")).toString()).toBe(call.sent);
    const step = await service.call("get_step_context", { trace_id: id, step_index });
    expect(step).toMatchObject({
      fidelity: "wire",
      request_sha256: createHash("sha256").update(call.body).digest("hex"),
    });
  }
}

test("in Node, each stored request is what the provider received, and the clients behave as untraced", async () => {
  using provider = await startProvider();
  const uploads = [];
  const transport = (url, init) => {
    uploads.push(gunzipSync(init.body).toString());
    return fetch(url, init);
  };
  const trace = service.trace({ transport });
  const results = await makeCalls(provider.url, trace.wrap);
  expect(await trace.flush()).toEqual({ sent: 12, failed: 0 });
  await expectStoredAsReceived(trace.id, provider);

  const plain = await untraced();
  expect(results).toEqual(plain.results);
  const sent = ({ url, body, headers: { host: _host, ...headers } }) => ({ url, body, headers });
  expect(provider.received.map(sent)).toEqual(plain.received.map(sent));
  expect(uploads.join()).not.toContain("secret");
});

test.each(["URL", "service binding"])(
  "inside a Worker, by %s, each stored request is what the provider received",
  async (by) => {
    using provider = await startProvider();
    const id = newId();
    const body = JSON.stringify({
      id,
      key: OWNER_KEY,
      url: by === "URL" ? service.url : undefined,
      providerUrl: provider.url,
    });
    const response = await (await service.mf.getWorker("agent")).fetch("http://agent/", { method: "POST", body });
    expect(await response.json()).toEqual(JSON.parse(JSON.stringify((await untraced()).results)));
    await expectStoredAsReceived(id, provider);
  },
);

test("a stream reads as the response that would have come unstreamed", async () => {
  using provider = await startProvider();
  const trace = service.trace();
  await makeCalls(provider.url, trace.wrap);
  await trace.flush();
  const response = async (step_index) =>
    (await service.call("get_step_context", { trace_id: trace.id, step_index })).model_call.response;
  expect((await response(3)).choices).toMatchObject((await response(0)).choices);
  expect(await response(7)).toEqual(await response(6));
  expect(await response(9)).toEqual(await response(8));
  expect((await response(9)).content).toEqual([{ type: "text", text: ANSWER }]);
});
