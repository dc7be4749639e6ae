import * as fc from "fast-check";
import { expect, test } from "vitest";
import { createRedactor } from "../../sdk/src/delivery/redactor.ts";
import { redactSecrets } from "../../sdk/src/secrets.ts";
import { assistant, calls, CHAT_URL, completion, prose, result, system, user } from "../support/chat.ts";
import { sse } from "../support/provider.ts";
import { useService } from "../support/service.ts";

const service = useService();
const SECRET = `sk-${"Ab3".repeat(12)}`;

/** A trace whose model answers from `replies`, and what it uploads. */
function redacting(redact, replies = [], more = {}) {
  const uploads = [];
  const transport = async (url, init) => {
    uploads.push(
      await new Response(new Blob([init.body]).stream().pipeThrough(new DecompressionStream("gzip"))).text(),
    );
    return fetch(url, init);
  };
  const trace = service.trace({
    redact,
    transport,
    onError() {},
    fetch: async () => new Response(replies.shift()),
    ...more,
  });
  const ask = async (messages) =>
    (
      await trace.fetch(CHAT_URL, { method: "POST", body: JSON.stringify({ model: "gpt-4o", messages }, null, 1) })
    ).text();
  return { trace, ask, uploaded: () => uploads.join() };
}
const said = (message) => JSON.stringify(completion(message));

test("no part of a record carries a secret, the agent still gets it, and all other bytes are kept", async () => {
  const seen = new Set();
  const redact = (text, where) => (seen.add(where), redactSecrets(text));
  const { trace, ask, uploaded } = redacting(redact, [said(assistant(SECRET)), "{}"], {
    metadata: { key: `key ${SECRET}` },
  });
  expect(await ask([user(`Use\n${SECRET}, ü`)])).toContain(SECRET);
  expect(trace.tool("echo", (args) => `got ${args.deep[0]}`)({ deep: [`a ${SECRET}`] })).toContain(SECRET);
  await expect(trace.tool("fail", () => Promise.reject(new Error(SECRET)))()).rejects.toThrow(SECRET);
  trace.tag("key", `keep ${SECRET}`);
  trace.record({ request: `[INST] ${SECRET}`, response: `plain\n${SECRET}` });
  expect(await trace.flush()).toEqual({ sent: 5, failed: 0 });
  expect([uploaded().includes("Ab3Ab3"), seen.size]).toEqual([false, 7]);
  expect((await service.bytes(trace.id, 0)).toString()).toBe(
    JSON.stringify({ model: "gpt-4o", messages: [user("Use\n[REDACTED], ü")] }, null, 1),
  );
  expect((await service.call("get_step_context", { trace_id: trace.id, step_index: 0 })).fidelity).toBe("redacted");
});

test("a step with nothing to redact keeps its wire fidelity, and one sent ahead learns of its response's redaction", async () => {
  const slowly = async () => (
    await new Promise((done) => setTimeout(done, 3200)),
    new Response(said(assistant(SECRET)))
  );
  for (const [fetch, fidelity] of [
    [async () => new Response("{}"), "wire"],
    [slowly, "redacted"],
  ]) {
    const { trace, ask } = redacting(redactSecrets, [], { fetch });
    await ask([user("Hi")]);
    await trace.flush();
    expect((await service.call("get_step_context", { trace_id: trace.id, step_index: 0 })).fidelity).toBe(fidelity);
  }
});

const STREAMS = {
  chat: (content) => ({ id: "c", choices: [{ delta: { content }, index: 0 }] }),
  "tool arguments": (piece) => ({
    choices: [{ index: 0, delta: { tool_calls: [{ index: 1, function: { arguments: piece } }] } }],
  }),
  responses: (delta) => ({ type: "response.output_text.delta", output_index: 0, delta }),
  anthropic: (text) => ({ type: "content_block_delta", index: 0, delta: { type: "text_delta", text } }),
  gemini: (text) => ({ candidates: [{ content: { parts: [{ text }], role: "model" } }] }),
  completions: (text) => ({ choices: [{ text }] }),
  refusal: (refusal) => ({ choices: [{ delta: { refusal } }] }),
  "workers ai": (response) => ({ response }),
};

test.each(Object.keys(STREAMS))("a secret in a %s stream is redacted wherever the chunks cut it", async (name) => {
  const text = `The key is "${SECRET}".\n`;
  await fc.assert(
    fc.property(fc.uniqueArray(fc.integer({ min: 1, max: text.length - 1 })), (cuts) => {
      const edges = [0, ...cuts.sort((a, b) => a - b)];
      const pieces = edges.map((from, at) => text.slice(from, edges[at + 1]));
      const events = [STREAMS[name]("First a thought"), ...pieces.map(STREAMS[name])];
      const lines = events.map((event) => JSON.stringify(event));
      for (const body of [
        sse([...events, "[DONE]"]).join(""),
        `id: 1\n${sse(events).join("")}`,
        lines.join("\n"),
        `[${lines.join()}]`,
      ]) {
        const key = name === "tool arguments" ? "arguments" : "content|text|delta|refusal|response";
        const said = [
          ...createRedactor(redactSecrets)(body, "response").matchAll(
            new RegExp(`"(?:${key})":("(?:[^"\\\\]|\\\\.)*")`, "g"),
          ),
        ].map(([, each]) => JSON.parse(each));
        expect([said[0], said.slice(1).join("")]).toEqual(["First a thought", 'The key is "[REDACTED]".\n']);
      }
    }),
    { seed: 5, numRuns: 50 },
  );
});

test("for any JSON, the hook sees each string value and no key", async () => {
  const mark = (value) =>
    JSON.parse(JSON.stringify(value), (_key, each) => (typeof each === "string" ? `<${each}>` : each));
  await fc.assert(
    fc.property(fc.jsonValue(), fc.constantFrom(0, 2), (value, indent) => {
      const now = createRedactor((text) => `<${text}>`)(JSON.stringify({ a: "a", value }, null, indent), "request");
      expect(JSON.parse(now)).toEqual(mark({ a: "a", value }));
    }),
    { seed: 5, numRuns: 300 },
  );
});

test.each([
  ["throws", (text) => (text.includes(SECRET) ? JSON.parse(text) : text)],
  ["gives no text", (text) => (text.includes(SECRET) ? Promise.resolve(text) : text)],
])(
  "if the hook %s, the content is withheld, the loss is reported, and nothing is taken for a drop",
  async (_name, redact) => {
    const { trace, ask, uploaded } = redacting(redact, [
      said(assistant(prose(1))),
      said(assistant(SECRET)),
      said(assistant("Bye")),
    ]);
    await ask([user(prose(0))]);
    await ask([user(prose(0)), assistant(prose(1)), user(SECRET)]);
    trace.tool("echo", () => SECRET)();
    await ask([assistant(prose(1)), user("More")]);
    expect(await trace.flush()).toEqual({
      sent: 4,
      failed: 0,
      errors: [expect.stringContaining("could not be redacted")],
    });
    expect(uploaded()).not.toContain("Ab3Ab3");
    expect(await service.call("get_step_context", { trace_id: trace.id, step_index: 1 })).toMatchObject({
      request_omitted: { reason: expect.stringContaining("redacted") },
      response_omitted: { reason: expect.stringContaining("redacted") },
    });
    expect(await service.findings(trace.id, { unparsed: 1 })).toEqual([]);
  },
);

let counter = 0;
const HOOKS = {
  "the preset": redactSecrets,
  "a counter": (text) => text.replaceAll(/sk-\w+|\w+@\w+\.com/g, () => `<secret ${counter++}>`),
  "one mask for every address": (text) => text.replaceAll(/\w+@\w+\.com|sk-\w+/g, "***"),
  "a rule that only JSON text meets": (text) => text.replaceAll(/"token":"[^"]*"/g, '"token":"***"'),
  "a rule that swallows the rest of JSON text": (text) => text.replace(/sk-[^]*/, "[KEY]"),
  "requests only": (text, where) => (where === "request" ? text.replaceAll(/sk-\w+/g, "") : text),
  "tool results only": (text, where) => (where === "result_as_returned" ? "hidden" : text),
};

async function lookUps(redact, insert) {
  const turns = [0, 1, 2, 3].map((n) => calls([`c${n}`, "look_up", { email: `user${n}@shop.com` }]));
  const { trace, ask } = redacting(redact, turns.map(said));
  const messages = [system(`${prose("rules", 6000)} ${SECRET}`), user(prose("task"))];
  trace.tag("rules", messages[0].content.slice(-80));
  for (const [n, call] of turns.entries()) {
    await ask(messages);
    const found = trace.tool("look_up", () => ({
      notes: prose("notes", 900),
      token: SECRET,
      more: prose("more", 900),
    }))({
      email: `user${n}@shop.com`,
    });
    messages.push(call, result(`c${n}`, insert(JSON.stringify(found))));
  }
  await trace.flush();
  return (await service.findings(trace.id)).filter(({ severity }) => severity !== "info").map(({ type }) => type);
}

test.each(Object.keys(HOOKS))("redacting with %s causes no finding", async (name) => {
  expect(await lookUps(HOOKS[name], (text) => text)).toEqual([]);
});

test("a real cut is still found in a redacted run", async () => {
  expect(await lookUps(redactSecrets, (text) => text.slice(0, 300))).toEqual(["truncation"]);
});

test.each([
  [`AKIA${"A1".repeat(8)}`, "[REDACTED]"],
  [`a\\nghp_${"x".repeat(36)}`, "a\\n[REDACTED]"],
  [`Authorization: Bearer ${"t0k".repeat(8)}`, "Authorization: Bearer [REDACTED]"],
  ["postgres://app:hunter2@db/main", "postgres://app:[REDACTED]@db/main"],
  ["DB_PASSWORD=hunter22\nPORT=80", "DB_PASSWORD=[REDACTED]\nPORT=80"],
  ["-----BEGIN RSA PRIVATE KEY-----\nabc\n-----END RSA PRIVATE KEY-----.", "[REDACTED]."],
  [
    "a task-management-system-for-everyone at http://host:8080/a@b",
    "a task-management-system-for-everyone at http://host:8080/a@b",
  ],
])("the preset turns %j into %j", (text, expected) => {
  expect(redactSecrets(text)).toBe(expected);
});

test.each([
  `data: {"a":"b"}\n\ndata: bad key ${SECRET}\n\n`,
  `"Invalid key": ${SECRET}`,
  `API_KEY="${"Ab3".repeat(4)}"`,
])("%j is redacted as plain text", (body) => {
  expect(createRedactor(redactSecrets)(body, "response")).not.toContain("Ab3");
});

test.each([
  ["throws", (text) => JSON.parse(text), "[it could not be redacted]"],
  ["leaves nothing", () => "", "[empty]"],
])("a tool that failed is stored as failed if the hook %s", async (_name, redactError, error) => {
  const { trace, ask, uploaded } = redacting((text, where) => (where === "error" ? redactError(text) : text), ["{}"]);
  await ask([user("Go")]);
  await expect(trace.tool("fail", () => Promise.reject(new Error(SECRET)))()).rejects.toThrow(SECRET);
  await trace.flush();
  expect(uploaded()).not.toMatch(/Ab3Ab3|error_omitted/);
  const step = await service.call("get_step_context", { trace_id: trace.id, step_index: 0 });
  expect(step.tool_calls).toMatchObject([{ tool_name: "fail", error }]);
});

test("arguments that could not be redacted are not stored as no arguments", async () => {
  const { trace, ask } = redacting((text, where) => (where === "args_raw" ? JSON.parse(text) : text), ["{}"]);
  await ask([user("Go")]);
  trace.tool("use", () => "done")(SECRET);
  await trace.flush();
  const step = await service.call("get_step_context", { trace_id: trace.id, step_index: 0 });
  expect(step.tool_calls).toMatchObject([{ args_raw: "[it could not be redacted]", result_as_returned: "done" }]);
});
