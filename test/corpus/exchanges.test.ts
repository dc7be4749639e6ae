import { expect, test } from "vitest";
import { conversations, responseBytes, stepsOfExchanges } from "../support/corpus.ts";
import { useService } from "../support/service.ts";

const service = useService();

async function expectExact(id, exchanges) {
  for (const [index, exchange] of exchanges.entries()) {
    expect((await service.bytes(id, index)).equals(Buffer.from(exchange.request_body)), `request ${index}`).toBe(true);
    expect((await service.bytes(id, index, "response")).equals(responseBytes(exchange)), `response ${index}`).toBe(
      true,
    );
  }
}

test.each(conversations())(
  "$id comes back byte for byte, by the SDK and in the plain form",
  async ({ id, exchanges }) => {
    const replies = exchanges.map(
      (each) =>
        new Response(responseBytes(each), { status: each.status, headers: { "content-type": each.content_type } }),
    );
    const trace = service.trace({ id, fetch: async () => replies.shift() });
    for (const exchange of exchanges) {
      const response = await trace.fetch(exchange.url, { method: "POST", body: exchange.request_body });
      expect(Buffer.from(await response.arrayBuffer()).equals(responseBytes(exchange))).toBe(true);
    }
    expect(await trace.flush()).toEqual({ sent: exchanges.length, failed: 0 });
    await expectExact(id, exchanges);

    const trace_id = `plain ${id}`;
    await service.store({ steps: stepsOfExchanges(trace_id, exchanges) });
    await expectExact(trace_id, exchanges);

    for (const [step_index, exchange] of exchanges.entries()) {
      const pages = await service.pages("get_step_context", { trace_id, step_index, view: "raw" });
      expect(pages.map((page) => page.text).join("")).toBe(exchange.request_body);
      await service.pages("get_step_context", { trace_id, step_index });
    }
  },
);
