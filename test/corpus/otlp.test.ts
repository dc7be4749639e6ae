import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { useService } from "../support/service.ts";

const service = useService();

test.each([
  ["kagent-tempo-export.json", 2],
  ["langchain-rag-openinference.json", 1],
  ["smolagents-openinference.json", 6],
])("%s imports, and posts as it is, to %i steps with no alarm", async (name, steps) => {
  const body = readFileSync(join(process.env.CORPUS_DIR, "otlp", name));
  const { trace_ids, ...reply } = await service.json("/v1/import", { method: "POST", body });
  expect([trace_ids.length, reply]).toMatchObject([1, { status: 200, format: "otlp", rejected: [], warnings: [] }]);
  const [trace_id] = trace_ids;

  const { key } = await service.newKey("admin", "posted");
  const headers = { "content-type": "application/json" };
  expect(await service.json("/v1/traces", { method: "POST", body, key, headers })).toEqual({ status: 200 });
  const exported = async (init) => (await service.fetch(`/v1/traces/${trace_id}/export`, init)).text();
  expect(await exported({ key })).toBe(await exported());

  const explanation = await service.call("explain_trace", { trace_id });
  expect(explanation.summary).toMatch(new RegExp(`^Nothing found in ${steps} step`));
  expect((await service.call("get_token_accounting", { trace_id })).total_cost_usd).toBeGreaterThan(0);
});
