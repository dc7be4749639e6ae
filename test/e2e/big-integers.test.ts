// Bodies are written as text here, because JavaScript would round these numbers before they were sent.
import { expect, test } from "vitest";
import { assistant, calls, result, Run, user } from "../support/chat.ts";
import { useCli } from "../support/cli.ts";
import { newId, useService } from "../support/service.ts";

const service = useService();
const cli = useCli(service);

const BIG = "1234567890123456789";
/** It rounds to the same number as BIG. */
const NEIGHBOUR = "1234567890123456788";
const ROUNDED = String(Number(BIG));

const big = JSON.rawJSON(BIG);
const text = async (path, init) => (await service.fetch(path, init)).text();

/** A tool returns the order `returned`, and the model is shown the order `shown`. */
async function storeOrder({ returned = BIG, shown = BIG, asked = BIG, given = asked } = {}) {
  const ask = user("Where is my order?");
  const call = calls(["c", "find", { order: JSON.rawJSON(asked) }]);
  const run = new Run(newId())
    .step([ask], call, { metadata: { order: JSON.rawJSON(returned) } })
    .tool("find", { order: JSON.rawJSON(given) }, { order: JSON.rawJSON(returned), state: "sent" })
    .step([ask, call, result("c", `{"state": "sent", "order": ${shown}}`)], assistant("Sent."));
  await service.store(run.batch);
  return run.id;
}

async function callAsText(name, args) {
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: args } });
  const headers = { "content-type": "application/json", accept: "application/json, text/event-stream" };
  return text("/mcp", { method: "POST", body, headers });
}

test("metadata, arguments and results keep their digits on every surface, and through export and import", async () => {
  const id = await storeOrder();
  const exported = (await service.exportParts(id)).join("");
  const copy = newId();
  await service.fetch("/v1/import", { method: "POST", body: exported.replaceAll(id, copy) });

  for (const trace_id of [id, copy]) {
    const step = await text(`/v1/traces/${trace_id}/steps/1`);
    expect(step).toContain(`"args_raw":{"order":${BIG}},"result_as_returned":{"order":${BIG},`);
    const readings = [
      step,
      await text(`/v1/traces/${trace_id}`),
      await text(`/v1/traces/${trace_id}/steps/0/block?path=step_metadata`),
      await text(`/v1/traces/${trace_id}/steps/1/block?path=tool_call:t0`),
      await text(`/v1/traces/${trace_id}/export?format=html`),
      await callAsText("get_trace", { trace_id }),
      await cli.ok("show", trace_id),
      await cli.ok("show", trace_id, "--json"),
    ];
    for (const reading of readings) {
      expect(reading).toContain(BIG);
      expect(reading).not.toContain(ROUNDED);
    }
  }
});

test("a request and a response that are posted as objects keep their digits", async () => {
  const trace_id = newId();
  const use = { type: "tool_use", id: "c", name: "find", input: { order: big } };
  const request = { model: "claude", max_tokens: 9, messages: [user("Go"), { role: "assistant", content: [use] }] };
  const response = { type: "message", role: "assistant", content: [use] };
  await service.store({ steps: [{ trace_id, url: "https://api.anthropic.com/v1/messages", request, response }] });
  expect(String(await service.bytes(trace_id, 0))).toBe(JSON.stringify(request));
  expect(String(await service.bytes(trace_id, 0, "response"))).toBe(JSON.stringify(response));
  const shown = await text(`/v1/traces/${trace_id}/steps/0`);
  expect([shown.includes(BIG), shown.includes(ROUNDED)]).toEqual([true, false]);
});

test("a trace is listed by its big integer, and not by one that rounds to the same", async () => {
  const [wanted, other] = ["9234567890123456789", "9234567890123456788"];
  const id = await storeOrder({ returned: wanted });
  await storeOrder({ returned: other });
  const answers = [
    await text(`/v1/traces?query=${wanted}`),
    await text(`/v1/traces?metadata={"order":${wanted}}`),
    await text(`/v1/traces?metadata={"order":"${wanted}"}`),
    await callAsText("list_traces", { metadata: { order: JSON.rawJSON(wanted) } }),
    await callAsText("list_traces", { query: JSON.rawJSON(wanted) }),
  ];
  for (const answer of answers) expect(new Set(answer.match(/trace-\w{8}/g))).toEqual(new Set([id]));
});

test.each([
  ["the same digits", {}, "same"],
  ["another last digit", { shown: NEIGHBOUR }, "different"],
  ["digits that the agent rounded", { shown: ROUNDED }, "different"],
  ["digits that only the record lost", { returned: ROUNDED }, "same"],
  ["the same digits, from a tool that was given rounded arguments", { given: ROUNDED }, "same"],
])("a result that is shown with %s", async (_, digits, comparison) => {
  const trace_id = await storeOrder(digits);
  expect((await service.call("get_step_context", { trace_id, step_index: 1 })).tool_calls).toMatchObject([
    { id: "t0", comparison },
  ]);
});

test("an OTLP span keeps a big attribute, and its time in nanoseconds is still read", async () => {
  const attributes = Object.entries({
    "gen_ai.operation.name": { stringValue: "chat" },
    "gen_ai.conversation.id": { intValue: BIG },
  }).map(([key, value]) => ({ key, value }));
  const startTimeUnixNano = JSON.rawJSON("1796115600000000001");
  const span = { traceId: "a".repeat(32), spanId: "b".repeat(16), startTimeUnixNano, attributes };
  await service.send("POST", "/v1/traces", { resourceSpans: [{ scopeSpans: [{ spans: [span] }] }] });
  expect((await service.call("get_trace", { trace_id: BIG })).created_at).toBe("2026-12-01T09:00:00.000Z");
});
