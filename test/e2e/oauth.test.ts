import { beforeAll, expect, test } from "vitest";
import { assistant, Run, user } from "../support/chat.ts";
import { callbackOf, FormBrowser, mcpStatus, PlainClient, REDIRECT, tokenStore } from "../support/oauth.ts";
import { mcpClient, OWNER_KEY, useService } from "../support/service.ts";

const DOCUMENT_URL = "https://client.example.com/oauth/metadata.json";
const document = {
  client_id: DOCUMENT_URL,
  client_name: "Documented",
  redirect_uris: ["http://localhost/callback", "http://127.0.0.1/callback"],
  token_endpoint_auth_method: "none",
};

// Every outbound call of the Worker ends here, so the metadata document needs no host.
const service = useService({
  outboundService: (request) =>
    request.url === DOCUMENT_URL ? Response.json(document) : new Response("", { status: 404 }),
});
let reader;
const browser = () => new FormBrowser(service.url);

beforeAll(async () => {
  reader = await service.newKey("read", "shop");
  await service.store(new Run("theirs").step([user("Hi")], assistant("Hello")).batch);
  await service.store(new Run("ours").step([user("Hi")], assistant("Hello")).batch, {
    headers: { "ctxtrail-project": "shop" },
  });
});

test.each([2025, 2026])("the %i client goes from a 401 through sign-in to a tool call and a refresh", async (year) => {
  const authProvider = tokenStore();
  const first = mcpClient(year, service.url, { authProvider });
  await expect(first.client.connect(first.transport)).rejects.toThrow(/unauthorized/i);
  const callback = callbackOf(await browser().allow(authProvider.saved.url, ` ${reader.key}\n`));
  await first.transport.finishAuth(year === 2025 ? callback.get("code") : callback);

  const { client, transport } = mcpClient(year, service.url, { authProvider });
  await client.connect(transport);
  const listed = async () =>
    (await client.callTool({ name: "list_traces", arguments: {} })).structuredContent.traces.map(
      (trace) => trace.trace_id,
    );
  expect(await listed()).toEqual(["ours"]);
  const before = authProvider.saved.tokens;
  authProvider.saved.tokens = { ...before, access_token: "expired" };
  expect(await listed()).toEqual(["ours"]);
  expect(authProvider.saved.tokens.refresh_token).not.toBe(before.refresh_token);
  await client.close();
});

test("discovery says what clients look for", async () => {
  const challenge = (await service.fetch("/mcp", { key: null, method: "POST" })).headers.get("www-authenticate");
  const resource = await (await fetch(/resource_metadata="([^"]+)"/.exec(challenge)[1])).json();
  expect(resource).toMatchObject({ resource: `${service.url}/mcp`, authorization_servers: [service.url] });
  expect(await service.json("/.well-known/oauth-authorization-server", { key: null })).toMatchObject({
    issuer: service.url,
    code_challenge_methods_supported: ["S256"],
    client_id_metadata_document_supported: true,
    authorization_response_iss_parameter_supported: true,
    token_endpoint_auth_methods_supported: expect.arrayContaining(["none"]),
  });
});

const CURSOR = [
  "cursor://anysphere.cursor-mcp/oauth/callback",
  "https://www.cursor.com/agents/mcp/oauth/callback",
  "http://localhost:8787/callback",
];

test.each([
  ...[
    "https://claude.ai/api/mcp/auth_callback",
    "https://claude.com/api/mcp/auth_callback",
    "https://vscode.dev/redirect",
  ].map((uri) => [uri, [uri]]),
  ...["https://chatgpt.com/connector_platform_oauth_redirect", "https://chatgpt.com/connector/oauth/abc123"].map(
    (uri) => [uri, [uri]],
  ),
  ...CURSOR.map((uri) => [uri, CURSOR]),
  ["http://127.0.0.1:50123/", ["http://127.0.0.1:33418/"]],
  ["http://localhost:4711/oauth/callback", ["http://localhost:3334/oauth/callback"]],
])("the redirect %s gets its code and state by GET", async (uri, registered) => {
  const client = Object.assign(await PlainClient.register(service, registered), { redirect: uri });
  const response = await browser().allow(client.url(), reader.key);
  expect([response.status, response.headers.get("location").split("?")[0]]).toEqual([303, uri]);
  expect(Object.fromEntries(callbackOf(response))).toEqual({
    code: expect.any(String),
    state: "state-1",
    iss: service.url,
  });
  expect(await mcpStatus(service, (await client.exchange(callbackOf(response).get("code"))).access_token)).toBe(200);
});

test.each(["registration", "a metadata document"])(
  "by %s, a loopback redirect may add a port, but not change its path or host",
  async (by) => {
    const client =
      by === "registration"
        ? await PlainClient.register(service, document.redirect_uris)
        : new PlainClient(service, DOCUMENT_URL);
    for (client.redirect of ["http://localhost:51234/callback", "http://127.0.0.1:51234/callback"]) {
      expect(await mcpStatus(service, (await client.signIn(reader.key)).access_token)).toBe(200);
    }
    for (client.redirect of ["http://localhost:51234/other", "https://elsewhere.example.com/callback"]) {
      const response = await browser().open(client.url());
      expect([response.status, response.headers.get("location")]).toEqual([400, null]);
    }
  },
);

test("an absent resource means ours and survives a refresh, and a foreign one is invalid_target", async () => {
  const client = await PlainClient.register(service);
  const [ours, foreign] = [{ resource: `${service.url}/mcp` }, { resource: "https://elsewhere.example.com/mcp" }];
  for (const resource of [{}, ours]) {
    const tokens = await client.signIn(reader.key, resource);
    expect(await client.refresh(tokens, foreign)).toMatchObject({ error: "invalid_target" });
    const refreshed = await client.refresh(tokens, resource);
    expect([refreshed.resource, await mcpStatus(service, refreshed.access_token)]).toEqual([ours.resource, 200]);
  }
  expect(callbackOf(await browser().open(client.url(foreign))).get("error")).toBe("invalid_target");
  const code = callbackOf(await browser().allow(client.url(), reader.key)).get("code");
  expect(await client.exchange(code, foreign)).toMatchObject({ error: "invalid_target" });
});

test("a URL that was typed with a final slash is the same resource", async () => {
  const typed = { resource: `${service.url}/mcp/` };
  const challenge = (await fetch(typed.resource, { method: "POST" })).headers.get("www-authenticate");
  expect(await (await fetch(/resource_metadata="([^"]+)"/.exec(challenge)[1])).json()).toMatchObject(typed);

  const client = await PlainClient.register(service);
  const tokens = await client.refresh(await client.signIn(reader.key, typed), typed);
  expect(await mcpStatus(service, tokens.access_token)).toBe(200);
  const below = { resource: `${typed.resource}other` };
  expect(callbackOf(await browser().open(client.url(below))).get("error")).toBe("invalid_target");
  expect(await client.refresh(tokens, below)).toMatchObject({ error: "invalid_target" });
});

test("PKCE is required, of a client with a secret too, and a code works once", async () => {
  const [client, secretive] = [
    await PlainClient.register(service),
    await PlainClient.register(service, [REDIRECT], { token_endpoint_auth_method: "client_secret_post" }),
  ];
  for (const url of [
    client.url({ code_challenge_method: "plain" }),
    ...[client, secretive].map((each) => each.url({ code_challenge: "", code_challenge_method: "" })),
  ]) {
    expect(callbackOf(await browser().open(url)).get("error")).toBe("invalid_request");
  }
  const code = callbackOf(await browser().allow(client.url(), reader.key)).get("code");
  const statuses = [
    await client.exchange(code, { code_verifier: "x".repeat(50) }),
    await client.exchange(code),
    await client.exchange(code),
  ];
  expect(statuses.map((each) => each.status)).toEqual([400, 200, 400]);
});

test("refresh tokens rotate, and a client can revoke its grant", async () => {
  const client = await PlainClient.register(service);
  const first = await client.signIn(reader.key);
  const third = await client.refresh(await client.refresh(first));
  expect(await client.refresh(first)).toMatchObject({ error: "invalid_grant" });
  const { revocation_endpoint } = await service.json("/.well-known/oauth-authorization-server");
  const again = await client.signIn(reader.key);
  expect(await mcpStatus(service, again.access_token)).toBe(200);
  await fetch(revocation_endpoint, {
    method: "POST",
    body: new URLSearchParams({ client_id: client.id, token: again.refresh_token }),
  });
  expect([third.status, await mcpStatus(service, again.access_token)]).toEqual([200, 401]);
});

test("revoking a key ends its grants and its browser's session on the next request", async () => {
  const [client, { id, key }, tab] = [
    await PlainClient.register(service),
    await service.newKey("read", "shop"),
    browser(),
  ];
  const tokens = await client.exchange(callbackOf(await tab.allow(client.url(), key)).get("code"));
  expect(await mcpStatus(service, tokens.access_token)).toBe(200);
  await service.send("DELETE", `/v1/keys/${id}`);
  expect([await mcpStatus(service, tokens.access_token), (await client.refresh(tokens)).error]).toEqual([
    401,
    "invalid_grant",
  ]);
  await tab.open(client.url());
  expect(tab.form.action).toBe("/sign-in");
});

test("a token only reads, only on /mcp and only its project, even if the owner granted it", async () => {
  const { access_token: key } = await (await PlainClient.register(service)).signIn(OWNER_KEY);
  expect([await mcpStatus(service, key), await mcpStatus(service, key, { "ctxtrail-project": "shop" })]).toEqual([
    200, 403,
  ]);
  expect([
    (await service.json("/v1/traces", { key })).status,
    (await service.post({ steps: [] }, { key })).status,
  ]).toEqual([401, 401]);
  const headers = { authorization: `Bearer ${key}` };
  expect((await service.mf.dispatchFetch("https://other.example.com/mcp", { method: "POST", headers })).status).toBe(
    401,
  );
});

test("a redacted key grants a redacted token, and a key that cannot read grants nothing", async () => {
  const client = await PlainClient.register(service);
  const { access_token } = await client.signIn((await service.newKey("read-redacted", "shop")).key);
  const result = await (
    await service.connect(2025, access_token)
  ).callTool({ name: "get_trace", arguments: { trace_id: "ours" } });
  expect([result.structuredContent.step_count, JSON.stringify(result).includes("Hello")]).toEqual([1, false]);

  for (const [key, problem] of [
    [(await service.newKey("ingest", "shop")).key, "can only send traces"],
    ["ctx_wrong", "not valid here"],
  ]) {
    const tab = browser();
    await tab.open(client.url());
    expect([
      (await tab.submit({ key })).status,
      tab.html.includes(problem),
      tab.html.includes(key),
      tab.cookies.size,
    ]).toEqual([403, true, false, 0]);
  }
});

test("the consent page names all four things, escapes them, and resists framing and forged posts", async () => {
  const client = await PlainClient.register(service, [REDIRECT], { client_name: "<img src=x>\u202eTool" });
  const [tab, other] = [browser(), browser()];
  await other.allow(client.url(), reader.key);
  await tab.open(client.url());
  const page = await tab.submit({ key: reader.key });
  for (const text of ["&lt;img src=x&gt;Tool", "http://127.0.0.1:33418", "<strong>shop</strong>", "read its traces"])
    expect(tab.html).toContain(text);
  expect(Object.fromEntries(page.headers)).toMatchObject({
    "x-frame-options": "DENY",
    "content-security-policy": expect.stringContaining("frame-ancestors 'none'"),
  });

  const { form } = tab;
  const allow = { decision: "allow" };
  const forged = [
    await tab.submit(allow, { origin: "https://elsewhere.example.com" }, form),
    await tab.submit(allow, { "sec-fetch-site": "same-site" }, form),
    await tab.submit({ ...allow, access: form.fields.access.replace("shop", "default") }, {}, form),
    await tab.submit({ ...allow, handle: "guessed" }, {}, form),
    await browser().submit(allow, {}, form),
    await other.submit(allow, {}, form),
  ];
  expect(forged.map((response) => [response.status >= 400, response.headers.get("location")])).toEqual(
    forged.map(() => [true, null]),
  );
  expect(callbackOf(await tab.submit({ decision: "deny" }, {}, form)).get("error")).toBe("access_denied");
  expect((await tab.submit(allow, {}, form)).status).toBe(400);
});

test.each([
  "https://elsewhere.example.com/",
  "//elsewhere.example.com",
  "/\\elsewhere.example.com",
  "/.//elsewhere.example.com",
])("signing in does not go on to %s", async (next) => {
  const response = await fetch(`${service.url}/sign-in`, {
    method: "POST",
    redirect: "manual",
    body: new URLSearchParams({ key: reader.key, next }),
  });
  expect(new URL(response.headers.get("location"), service.url).origin).toBe(service.url);
});

test("an overlong client id is a mistake of the caller's", async () => {
  const body = new URLSearchParams({ grant_type: "refresh_token", refresh_token: "a:b:c", client_id: "x".repeat(600) });
  expect((await service.fetch("/oauth/token", { key: null, method: "POST", body })).status).toBe(400);
});
