import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { analyse } from "../support/analyse.ts";
import { useCli } from "../support/cli.ts";
import { conversations, programs, responseBytes } from "../support/corpus.ts";
import { har, harEntry, imported } from "../support/recordings.ts";
import { useService } from "../support/service.ts";

const service = useService();
const cli = useCli(service);
const pathOf = (name) => join(process.env.CORPUS_DIR, "files", name);
const exported = async (id, key) => (await service.fetch(`/v1/traces/${id}/export`, { key })).text();

/** Imports the file twice with the command, and gives its one trace. */
async function importTwice(name, format) {
  const { imports } = await cli.json("import", pathOf(name));
  expect(imports).toMatchObject([{ format, rejected: [], trace_ids: [expect.any(String)] }]);
  const [traceId] = imports[0].trace_ids;
  const first = await exported(traceId);
  await cli.ok("import", pathOf(name));
  expect(await exported(traceId)).toBe(first);
  return traceId;
}

test.each([
  ["nested-agent.har", "har", [expect.any(Number), expect.any(Number)]],
  ["langfuse-export.json", "langfuse", [1115]],
  ["jaeger-export.json", "jaeger", [2203]],
])("%s has its calls and no finding, by the command and by a post", async (name, format, inputTokens) => {
  const trace_id = await importTwice(name, format);
  const { summary } = await service.call("explain_trace", { trace_id });
  expect(summary).toMatch(new RegExp(`^Nothing found in ${inputTokens.length} step`));

  const body = readFileSync(pathOf(name));
  const { summaries } = await analyse(imported(String(body)).batch);
  expect(summaries.map(({ usage }) => usage.prompt)).toEqual(inputTokens);

  const { key } = await service.newKey("admin", format);
  expect(await service.json("/v1/import", { method: "POST", body, key })).toMatchObject({ status: 200, format });
  expect(await exported(trace_id, key)).toBe(await exported(trace_id));
});

test("ctx-capture's database shows the result that was cut", async () => {
  const trace_id = await importTwice("ctx-capture.db", "ctx-capture");
  const { anomalies } = await service.call("find_context_anomalies", { trace_id });
  expect(anomalies).toMatchObject([{ type: "truncation", step_index: 2 }]);
});

test.each(programs())("$name, saved as HAR, is one trace with its headers and without", ({ calls }) => {
  const traceCount = (hasHeaders) => {
    const entries = calls.map(({ url, request, response, status, headers }, at) =>
      harEntry(at, request, response, {
        url: new URL(url, "https://model.test").href,
        status,
        headers: hasHeaders ? headers : {},
      }),
    );
    const { steps, traceIds } = imported(har(entries));
    expect(steps.map((step) => step.request)).toEqual(calls.map((call) => call.request));
    return traceIds.length;
  };
  expect([traceCount(true), traceCount(false)]).toEqual([1, 1]);
});

test.each(programs().filter(({ verdict }) => verdict !== "harmful"))(
  "$name, saved without its replies, is not judged harmful",
  async ({ calls }) => {
    const { batch, traceIds } = imported(
      har(calls.map(({ url, request }, at) => harEntry(at, request, undefined, { url }))),
    );
    for (const traceId of traceIds) {
      const { alarms } = await analyse(batch, { traceId });
      expect(alarms.filter(({ severity }) => severity === "high")).toEqual([]);
    }
  },
);

test("every recorded exchange comes out of a HAR file byte for byte", () => {
  for (const { id, exchanges } of conversations()) {
    const entries = exchanges.map((exchange, at) => {
      const content = { encoding: "base64", text: responseBytes(exchange).toString("base64") };
      return harEntry(at, exchange.request_body, undefined, { url: exchange.url, status: exchange.status, content });
    });
    const bodies = imported(har(entries)).steps.map((step) => [step.request, step.response ?? step.response_base64]);
    expect(bodies, id).toEqual(
      exchanges.map((each) => [each.request_body, each.response_body ?? each.response_base64]),
    );
  }
});
