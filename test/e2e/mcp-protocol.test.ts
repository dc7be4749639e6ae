import { execFile } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { beforeAll, describe, expect, test } from "vitest";
import { assistant, calls, result, Run, user } from "../support/chat.ts";
import { listen } from "../support/loopback.ts";
import { OWNER_KEY, useService } from "../support/service.ts";

const service = useService({
  bindings: { CTXTRAIL_ALLOWED_ORIGINS: "https://Tools.example.com/, https://other.example.com" },
});
const call = calls(["c1", "read", {}]);
const run = new Run("chat 42")
  .step([user("Hi")], call)
  .tool("read", {}, "text")
  .step([user("Hi"), call, result("c1", "text")], assistant("Bye"));
beforeAll(() => service.store(run.batch));

describe.each([2025, 2026])("the %i client", (year) => {
  test("calls every tool, and gets two forms that say the same", async () => {
    const client = await service.connect(year);
    if (year === 2026) expect(client.getNegotiatedProtocolVersion()).toBe("2026-07-28");
    expect(client.getInstructions()).toContain("list_traces");
    const { tools } = await client.listTools();
    const valid = {
      baseline_id: run.id,
      current_id: run.id,
      query: "e",
      trace_id: run.id,
      step_index: 1,
      step_b: 1,
      path: "messages[2]",
    };
    expect(tools.length).toBeGreaterThanOrEqual(7);
    for (const { name, inputSchema, outputSchema, annotations } of tools) {
      expect({ outputSchema, annotations }).toMatchObject({
        outputSchema: { type: "object" },
        annotations: { readOnlyHint: true, openWorldHint: false },
      });
      const args = Object.fromEntries(Object.entries(valid).filter(([key]) => key in inputSchema.properties));
      if (name === "get_project_stats") args.group_by = "day";
      const { content, structuredContent } = await client.callTool({ name, arguments: args });
      expect(structuredContent, `${name}: ${content[0].text}`).toMatchObject({
        notice: expect.stringContaining("untrusted"),
      });
      expect(JSON.parse(content[0].text)).toEqual(structuredContent);
    }
  });

  test("lists and reads both resources", async () => {
    const client = await service.connect(year);
    expect((await client.listResourceTemplates()).resourceTemplates.map((each) => each.uriTemplate)).toEqual([
      "trace://{trace_id}",
      "trace://{trace_id}/step/{step_index}",
    ]);
    const [{ uri }] = (await client.listResources()).resources;
    const read = async (at) => JSON.parse((await client.readResource({ uri: at })).contents[0].text);
    expect(await read(uri)).toMatchObject({
      schema_version: "1.0",
      trace_id: run.id,
      steps: [{ has_model_call: true, tool_call_count: 1 }, { step_id: "s1" }],
    });
    expect((await read(`${uri}/step/1`)).model_call.messages).toEqual(JSON.parse(run.steps[1].request).messages);
    await expect(read(`${uri}/step/9`)).rejects.toThrow("steps 0 to 1");
    await expect(client.callTool({ name: "nope", arguments: {} })).rejects.toThrow("no tool");
  });
});

test("tool definitions stay small, and their inputs are plain enough for every model API", async () => {
  const { tools } = await (await service.connect()).listTools();
  expect(Buffer.byteLength(JSON.stringify({ tools }))).toBeLessThanOrEqual(51_000);
  const definitions = tools.map(({ name, description, inputSchema }) => ({ name, description, inputSchema }));
  expect(Buffer.byteLength(JSON.stringify(definitions))).toBeLessThan(16_000);
  for (const { name, description, inputSchema } of tools) {
    expect(JSON.stringify({ name, description, inputSchema }).length, name).toBeLessThan(1900);
    expect(JSON.stringify(inputSchema)).not.toMatch(/"(anyOf|oneOf|allOf|\$ref)"/);
    expect(
      Object.values(inputSchema.properties).filter((each) => !each.type),
      name,
    ).toEqual([]);
  }
});

test("a page from another site is refused, unless its origin is allowed", async () => {
  const status = async (origin) => {
    const headers = { origin, "content-type": "application/json", accept: "application/json, text/event-stream" };
    return (await service.fetch("/mcp", { method: "POST", headers, body: '{"jsonrpc":"2.0","id":1,"method":"ping"}' }))
      .status;
  };
  const origins = ["https://elsewhere.example.com", "null", "http://localhost:6274", "https://tools.example.com"];
  expect(await Promise.all(origins.map(status))).toEqual([403, 403, 200, 200]);
});

test.each(["server-initialize", "ping", "tools-list", "resources-list", "prompts-list", "dns-rebinding-protection"])(
  "the conformance scenario %s passes",
  async (scenario) => {
    // The suite cannot send a key, so a proxy adds one.
    using proxy = await listen(async ({ url, method, headers, body }, response) => {
      const { "content-length": _length, connection: _connection, ...rest } = headers;
      const answer = await fetch(service.url + url, {
        method,
        headers: { ...rest, authorization: `Bearer ${OWNER_KEY}` },
        body: body.length > 0 ? body : undefined,
      });
      response
        .writeHead(answer.status, { "content-type": answer.headers.get("content-type") ?? "text/plain" })
        .end(await answer.text());
    });
    const cwd = mkdtempSync(join(tmpdir(), "ctxtrail-conformance-"));
    try {
      const { stdout } = await promisify(execFile)(
        resolve("node_modules/.bin/conformance"),
        ["server", "--url", `${proxy.url}/mcp`, "--scenario", scenario],
        { cwd },
      );
      expect(stdout).toMatch(/Passed: ([1-9]\d*)\/\1, 0 failed/);
    } finally {
      rmSync(cwd, { recursive: true });
    }
  },
);
