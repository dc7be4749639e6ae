import OpenAI from "openai";
import { expect, test } from "vitest";
import { user } from "../support/chat.ts";
import { dumpDatabase } from "../support/dump.ts";
import { mcpStatus } from "../support/oauth.ts";
import { startProvider } from "../support/provider.ts";
import { config, Service, useService } from "../support/service.ts";

const service = useService({ databases: ["DB", "DB_EU", "DB_BARE"], migrated: ["DB", "DB_EU"] });

test("two projects on two D1 bindings each go from SDK to MCP, under one trace id, and see only their own", async () => {
  using provider = await startProvider();
  expect(await service.send("POST", "/v1/projects", { name: "Europe", database: "db_eu" })).toMatchObject({
    status: 201,
    database: "DB_EU",
  });
  for (const project of ["europe", "america"]) {
    const trace = service.trace({ id: "chat-1", key: (await service.newKey("ingest", project)).key });
    const openai = trace.wrap(new OpenAI({ baseURL: `${provider.url}/v1`, apiKey: "k" }));
    await openai.chat.completions.create({ model: "m", messages: [user(`Said in ${project}`)] });
    expect(await trace.flush()).toEqual({ sent: 1, failed: 0 });
  }
  await service.cron();
  for (const [index, project] of ["europe", "america"].entries()) {
    const client = await service.connect(2026, (await service.newKey("read", project)).key);
    const call = async (name, args) => (await client.callTool({ name, arguments: args })).structuredContent;
    expect((await call("list_traces", {})).traces).toMatchObject([
      { trace_id: "chat-1", step_count: 1, has_anomalies: false },
    ]);
    expect((await call("get_step_context", { trace_id: "chat-1", step_index: 0, view: "raw" })).text).toBe(
      provider.received[index].body.toString(),
    );
  }
  const dumps = [await dumpDatabase(await service.mf.getD1Database("DB_EU")), await dumpDatabase(service.db)];
  expect(dumps.map((dump) => [dump.includes("Said in europe"), dump.includes("Said in america")])).toEqual([
    [true, false],
    [false, true],
  ]);

  const { projects } = await service.json("/v1/usage");
  expect(projects.find((project) => project.name === "Europe")).toMatchObject({
    name: "Europe",
    traces: 1,
    steps: 1,
    request_bytes: provider.received[0].body.length,
    stored_bytes: expect.toSatisfy((bytes) => bytes > 0),
    database: {
      binding: "DB_EU",
      bytes: expect.toSatisfy((bytes) => bytes > 10_000),
      limit_bytes: 10e9,
      percent_full: 0,
    },
  });
});

test("a key is shown once and stored hashed", async () => {
  const { id, key } = await service.newKey("read");
  const { keys } = await service.json("/v1/keys?project=default");
  expect(keys).toEqual([{ id, name: "read", project: "default", role: "read", created_at: expect.any(String) }]);
  expect(await dumpDatabase(service.db)).not.toContain(key.slice(4));
  expect(JSON.stringify(await service.send("DELETE", `/v1/keys/${key}`))).not.toContain(key.slice(4));
});

test("a member is one entry however it is typed, and adding it again changes its role", async () => {
  const add = (body) => service.send("POST", "/v1/members", body);
  const [first, second] = [
    await add({ domain: "@Example.com ", role: "READ" }),
    await add({ domain: "example.com", role: "read-redacted" }),
  ];
  expect(second.id).toBe(first.id);
  expect((await service.json("/v1/members")).members).toMatchObject([
    { domain: "example.com", role: "read-redacted", project: "default" },
  ]);
});

test.each([
  ["/v1/projects", { name: "DEFAULT" }, 409, /already.*Choose another/],
  ["/v1/projects", { name: "a/b" }, 400, /^name must be 1 to 64/],
  ["/v1/projects", { name: "x", database: "CONTENT" }, 400, /D1 bindings: DB, DB_\w+, DB_\w+\. Add it/],
  ["/v1/projects", { name: "x", database: "DB_BARE" }, 503, /Apply the D1 migrations/],
  ["/v1/projects", { name: "x", retention_days: 0 }, 400, /^retention_days must be at least 1/],
  ["/v1/keys", { name: "x", role: "owner" }, 400, /^role must be one of ingest, read, read-redacted, admin/],
  ["/v1/keys", { name: "x", role: "read", project: "nope" }, 404, /no project "nope".*GET \/v1\/projects/],
  ["/v1/keys", { name: "x", role: "read", projcet: "europe" }, 400, /projcet/],
  ["/v1/members", { role: "read" }, 400, /one of email and domain/],
  ["/v1/members", { email: "example.com", role: "read" }, 400, /^email must be an e-mail address/],
])("POST %s %j says what is wrong", async (path, body, status, message) => {
  expect(await service.send("POST", path, body)).toMatchObject({
    status,
    error: { message: expect.stringMatching(message) },
  });
});

test("sign-in, registration, ingest and MCP each answer 429 with Retry-After past their limit, for that caller only", async () => {
  const ratelimits = Object.fromEntries(
    config.ratelimits.map(({ name, namespace_id }) => [name, { namespace_id, simple: { limit: 3, period: 60 } }]),
  );
  const limited = await new Service().start({ ratelimits });
  try {
    const make = async (role) => (await limited.send("POST", "/v1/keys", { name: role, role })).key;
    const [key, other] = [await make("admin"), await make("read")];
    for (const path of ["/sign-in", "/oauth/register", "/v1/steps", "/mcp"]) {
      // Twice the limit and one more, since a period can end on the way.
      const responses = await Promise.all(
        Array.from({ length: 7 }, () => limited.fetch(path, { key, method: "POST", body: "{}" })),
      );
      const refused = responses.filter((response) => response.status === 429);
      expect(refused.length, path).toSatisfy((count) => count >= 1 && count <= 4);
      expect(refused[0].headers.get("retry-after")).toBe("60");
    }
    expect(await mcpStatus(limited, other)).toBe(200);
  } finally {
    await limited.stop();
  }
});
