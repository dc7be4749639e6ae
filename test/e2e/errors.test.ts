// Each message names the cause and the remedy.
import { beforeAll, expect, test } from "vitest";
import { assistant, prose, Run, user } from "../support/chat.ts";
import { Service, useService } from "../support/service.ts";

const service = useService();
const run = new Run("known")
  .step([user(prose(1, 40_000))], assistant("Hi"))
  .step([user(prose(2, 40_000))], undefined, { status: undefined });
beforeAll(() => service.store(run.batch));

test.each([
  ["no key", "/v1/traces", { key: null }, 401, /No key.*Authorization: Bearer/],
  ["a wrong key", "/v1/traces", { key: "wrong" }, 401, /not valid.*Check CTXTRAIL_KEY/],
  ["a wrong key on MCP", "/mcp", { key: "wrong", method: "POST" }, 401, /not valid.*Check CTXTRAIL_KEY/],
  [
    "malformed JSON",
    "/v1/steps",
    { method: "POST", body: '{"steps": [{]}' },
    400,
    /not valid JSON \(at character 12\).*Send one JSON object/,
  ],
  ["a misspelt list", "/v1/steps", { method: "POST", body: '{"step": []}' }, 400, /no keys but steps, tool_calls/],
  [
    "false gzip",
    "/v1/steps",
    { method: "POST", body: "{}", headers: { "content-encoding": "gzip" } },
    400,
    /not whole gzip.*drop the header/,
  ],
  ["an unknown trace", "/v1/traces/nope/steps/0/request", {}, 404, /no trace "nope".*list_traces/],
  ["a step out of range", "/v1/traces/known/steps/2/request", {}, 404, /no step 2.*steps 0 to 1/],
  ["a missing response", "/v1/traces/known/steps/1/response", {}, 404, /no response.*get_step_context/],
  ["a bad cursor", "/v1/traces?cursor=abc", {}, 400, /cursor is not one.*leave it out/],
  ["an unknown route", "/v1/nope", {}, 404, /no route GET.*\/mcp/],
])("over HTTP: %s", async (_name, path, init, status, message) => {
  expect(await service.json(path, init)).toEqual({
    status,
    error: { code: expect.any(String), message: expect.stringMatching(message) },
  });
});

test.each([
  ["get_trace", { trace_id: "nope" }, /^not_found: .*no trace "nope".*list_traces/],
  ["get_trace", {}, /trace_id is required/],
  ["get_trace", { trace_id: "known", step: 1 }, /"step" is not an argument. Use: trace_id/],
  ["get_step_context", { trace_id: "known", step_index: 15 }, /no step 15.*steps 0 to 1/],
  ["get_step_context", { trace_id: "known", step_index: -1 }, /no step -1.*steps 0 to 1/],
  ["get_step_context", { trace_id: "known" }, /step_index is required.*steps 0 to 1/],
  ["get_step_context", { trace_id: "known", step_index: 0, view: "all" }, /view must be one of messages, outline, raw/],
  ["get_step_context", { trace_id: "known", step_index: 0, cursor: "12" }, /^invalid_cursor: .*leave it out/],
  ["read_block", { trace_id: "known", step_index: 0, path: "messages[4]" }, /nothing at "messages\[4\]".*outline/],
  ["read_block", { trace_id: "known", step_index: 0, path: "constructor" }, /nothing at "constructor"/],
  ["read_block", { trace_id: "known", step_index: 0, block_index: 0, offset: 99_999 }, /past the end.*characters/],
  ["list_traces", { since: "yesterday" }, /since is not a time.*2026-12-25/],
])("over MCP: %s %j", async (tool, args, message) => {
  expect(await service.result(tool, args)).toMatchObject({
    isError: true,
    content: [{ text: expect.stringMatching(message) }],
  });
});

test("a cursor from another step, view or tool is refused", async () => {
  const args = { trace_id: "known", step_index: 0, view: "raw" };
  const { continuation_cursor: cursor } = await service.call("get_step_context", args);
  const misuses = [
    ["get_step_context", { ...args, step_index: 1 }],
    ["get_step_context", { ...args, view: "outline" }],
    ["get_trace", { trace_id: "known" }],
  ];
  for (const [tool, other] of misuses)
    await expect(service.call(tool, { ...other, cursor })).rejects.toThrow("belongs to another call");
});

test.each([
  ["no owner's key", { bindings: { CTXTRAIL_ADMIN_KEY: "" } }, /CTXTRAIL_ADMIN_KEY is set, to at least 24/],
  ["a short owner's key", { bindings: { CTXTRAIL_ADMIN_KEY: "short" } }, /CTXTRAIL_ADMIN_KEY is set, to at least 24/],
  ["no migrations", { migrated: [] }, /Apply the D1 migrations/],
  [
    "a cap that is no number",
    { bindings: { CTXTRAIL_MAX_RESULT_BYTES: "big" } },
    /CTXTRAIL_MAX_RESULT_BYTES must be a whole number/,
  ],
])("with %s the service serves no data and says why", async (_name, options, message) => {
  const broken = await new Service().start(options);
  try {
    const reply = await broken.json("/v1/traces", { key: options.bindings?.CTXTRAIL_ADMIN_KEY });
    expect(reply).toMatchObject({ status: 503, error: { message: expect.stringMatching(message) } });
    expect((await broken.fetch("/health", { key: null })).status).toBe(200);
  } finally {
    await broken.stop();
  }
});
