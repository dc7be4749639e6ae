import { expect, test } from "vitest";
import { CHAT_URL, completion } from "../support/chat.ts";
import { runs } from "../support/corpus.ts";
import { useService } from "../support/service.ts";

const service = useService();

test("every run goes through the SDK, the Worker and an MCP client exactly, with at most 5% uploaded", async () => {
  let [raw, uploaded] = [0, 0];
  const transport = (url, init) => {
    uploaded += init.body.byteLength;
    return fetch(url, init);
  };
  for (const { id, model, tools, calls } of runs()) {
    const replies = calls.map(({ reply }) => Response.json(completion(reply ?? { role: "assistant", content: "" })));
    const trace = service.trace({ id, transport, fetch: async () => replies.shift() });
    const bodies = calls.map(({ messages }) => JSON.stringify({ model, messages, tools: tools ?? undefined }));
    for (const body of bodies) {
      await (await trace.fetch(CHAT_URL, { method: "POST", body })).text();
      // One post for each call is the dearest way to upload.
      expect(await trace.flush()).toEqual({ sent: 1, failed: 0 });
      raw += Buffer.byteLength(body);
    }
    for (const [step_index, body] of bodies.entries()) {
      const pages = await service.pages("get_step_context", { trace_id: id, step_index, view: "raw" });
      expect(pages.map((page) => page.text).join("") === body, `${id} step ${step_index}`).toBe(true);
    }
  }
  console.log(`Uploaded ${uploaded} of ${raw} bytes (${((100 * uploaded) / raw).toFixed(2)}%), responses included.`);
  expect(uploaded / raw).toBeLessThanOrEqual(0.05);
});
