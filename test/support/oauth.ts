// The two parties to a sign-in that are not the service: a client's token store, and a person's browser.
import { createHash } from "node:crypto";

export const REDIRECT = "http://127.0.0.1:33418/callback";

/** An MCP client's OAuth provider, which keeps its state in `saved`. */
export function tokenStore({ name = "Test client", redirectUrl = REDIRECT, ...more } = {}) {
  const saved = {};
  return {
    saved,
    redirectUrl,
    clientMetadata: {
      client_name: name,
      redirect_uris: [redirectUrl],
      grant_types: ["authorization_code", "refresh_token"],
      token_endpoint_auth_method: "none",
    },
    state: () => "state-1",
    clientInformation: () => saved.client,
    saveClientInformation: (client) => void (saved.client = client),
    tokens: () => saved.tokens,
    saveTokens: (tokens) => void (saved.tokens = tokens),
    codeVerifier: () => saved.verifier,
    saveCodeVerifier: (verifier) => void (saved.verifier = verifier),
    redirectToAuthorization: (url) => void (saved.url = url.href),
    ...more,
  };
}

const unescape = (text) => text.replaceAll("&amp;", "&");

/** Keeps cookies and submits forms, without following a redirect away from the service. */
export class FormBrowser {
  cookies = new Map();
  html = "";

  constructor(origin) {
    this.origin = origin;
  }

  async open(url, init = {}) {
    const cookie = [...this.cookies.values()].join("; ");
    const response = await fetch(new URL(url, this.origin), {
      redirect: "manual",
      ...init,
      headers: { cookie, ...init.headers },
    });
    for (const [pair] of response.headers.getSetCookie().map((line) => line.split(";")))
      this.cookies.set(pair.split("=")[0], pair);
    const location = response.headers.get("location");
    if (location?.startsWith("/")) return this.open(location);
    this.html = await response.text();
    return response;
  }

  get form() {
    const inputs = [...this.html.matchAll(/<input type="(hidden|radio)" name="(\w+)" value="([^"]*)"( checked)?/g)];
    const fields = inputs
      .filter(([, type, , , checked]) => type === "hidden" || checked)
      .map(([, , name, value]) => [name, unescape(value)]);
    return { action: /<form method="post" action="([^"]+)"/.exec(this.html)[1], fields: Object.fromEntries(fields) };
  }

  submit(values, headers = {}, { action, fields } = this.form) {
    return this.open(action, {
      method: "POST",
      body: new URLSearchParams({ ...fields, ...values }),
      headers: { origin: this.origin, ...headers },
    });
  }

  /** Signs in with `key` and allows the client. Returns the response that redirects to it. */
  async allow(url, key) {
    await this.open(url);
    await this.submit({ key });
    return this.submit({ decision: "allow" });
  }
}

export const callbackOf = (response) => new URL(response.headers.get("location")).searchParams;

const VERIFIER = "a-verifier-that-is-long-enough-for-pkce-0123456789";

/** An OAuth client that makes each request by hand. */
export class PlainClient {
  constructor(service, id, redirect = REDIRECT) {
    Object.assign(this, { service, id, redirect });
  }

  static async register(service, redirect_uris = [REDIRECT], more = {}) {
    const metadata = {
      client_name: "Plain",
      redirect_uris,
      token_endpoint_auth_method: "none",
      grant_types: ["authorization_code", "refresh_token"],
      ...more,
    };
    const { client_id } = await service.send("POST", "/oauth/register", metadata, {
      key: null,
      headers: { "content-type": "application/json" },
    });
    return new PlainClient(service, client_id, redirect_uris[0]);
  }

  url(more = {}) {
    const code_challenge = createHash("sha256").update(VERIFIER).digest("base64url");
    const fields = {
      response_type: "code",
      client_id: this.id,
      redirect_uri: this.redirect,
      state: "state-1",
      code_challenge,
      code_challenge_method: "S256",
      ...more,
    };
    return `${this.service.url}/authorize?${new URLSearchParams(Object.entries(fields).filter(([, value]) => value)).toString()}`;
  }

  token(fields) {
    return this.service.json("/oauth/token", {
      key: null,
      method: "POST",
      body: new URLSearchParams({ client_id: this.id, ...fields }),
    });
  }

  exchange(code, more = {}) {
    return this.token({
      grant_type: "authorization_code",
      code,
      redirect_uri: this.redirect,
      code_verifier: VERIFIER,
      ...more,
    });
  }

  refresh({ refresh_token }, more = {}) {
    return this.token({ grant_type: "refresh_token", refresh_token, ...more });
  }

  async signIn(key, more = {}) {
    const response = await new FormBrowser(this.service.url).allow(this.url(more), key);
    return this.exchange(callbackOf(response).get("code"), more);
  }
}

/** The HTTP status of an MCP call with `key`. */
export async function mcpStatus(service, key, headers = {}) {
  const init = { key, method: "POST", body: '{"jsonrpc":"2.0","id":1,"method":"ping"}' };
  return (
    await service.fetch("/mcp", {
      ...init,
      headers: { "content-type": "application/json", accept: "application/json, text/event-stream", ...headers },
    })
  ).status;
}
