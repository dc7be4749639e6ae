// /mcp, and the OAuth endpoints that a client calls by itself.
import { Hono } from "hono";
import { cors } from "hono/cors";
import { NoRoom, type Reservation } from "../admission.ts";
import { authenticate } from "../auth/authenticate.ts";
import { requireOwnerKey } from "../auth/identity.ts";
import { authorizationServer, resourceOf, SCOPE, withCanonicalResource } from "../auth/oauth.ts";
import type { Env } from "../env.ts";
import { ServiceError } from "../errors.ts";
import { LIMITS } from "../limits.ts";
import { REQUEST_BYTES, serveMcp } from "../mcp/server.ts";
import { demand } from "../roles.ts";
import { parseBody, readBody } from "./body.ts";
import { openContext } from "./context.ts";
import { isAllowedOrigin } from "./origin.ts";
import { addressOf, limitRate } from "./rate-limit.ts";

const METADATA_PATH = "/.well-known/oauth-protected-resource";

/** A client checks that the metadata names the very URL that it was given (RFC 9728, 3.3), so a final slash is kept. */
const finalSlashOf = (request: Request): string => (new URL(request.url).pathname.endsWith("/mcp/") ? "/" : "");

/** Tells a client that has no valid token where to get one (RFC 9728). */
export function challenge(request: Request): string {
  const error = request.headers.has("authorization") ? ', error="invalid_token"' : "";
  const metadataUrl = `${new URL(request.url).origin}${METADATA_PATH}/mcp${finalSlashOf(request)}`;
  return `Bearer resource_metadata="${metadataUrl}", scope="${SCOPE}"${error}`;
}

/**
 * The request's message, with the digits of big integers that the MCP library would round. Undefined for a body that is
 * not sound, which the library then reads and refuses in the protocol's way.
 */
async function exactMessage(request: Request, memory: Reservation): Promise<unknown> {
  try {
    return parseBody(await readBody(request.clone() as Request, REQUEST_BYTES, memory));
  } catch (error) {
    if (error instanceof NoRoom) throw error;
    return undefined;
  }
}

export const mcpRoutes = new Hono<{ Bindings: Env }>();

mcpRoutes.all(
  "/mcp",
  (c, next) => {
    const origin = c.req.header("origin");
    if (origin === undefined) return next();
    if (isAllowedOrigin(origin, c.req.raw, c.env))
      return cors({ origin, exposeHeaders: ["www-authenticate", "retry-after"] })(c, next);
    throw new ServiceError(
      "forbidden",
      "Requests from this Origin are refused. Add it to CTXTRAIL_ALLOWED_ORIGINS to allow them.",
    );
  },
  async (c) => {
    const caller = await authenticate(c.req.raw, c.env, true);
    await limitRate(c.env.READ_RATE, caller.id);
    demand(caller.role, "read traces");
    return serveMcp(c.req.raw, openContext(c, caller), await exactMessage(c.req.raw, c.var.memory));
  },
);

for (const path of [METADATA_PATH, `${METADATA_PATH}/mcp`]) {
  mcpRoutes.on(["GET", "OPTIONS"], path, cors(), (c) =>
    c.json({
      resource: resourceOf(c.req.raw) + finalSlashOf(c.req.raw),
      resource_name: "ctxtrail",
      authorization_servers: [new URL(c.req.url).origin],
      scopes_supported: [SCOPE],
      bearer_methods_supported: ["header"],
    }),
  );
}

async function canonicalTokenRequest(request: Request): Promise<Request> {
  if (request.method !== "POST") return request;
  const form = new URLSearchParams(new TextDecoder().decode(await readBody(request, LIMITS.formBytes)));
  const headers = new Headers(request.headers);
  headers.delete("content-length");
  return new Request(request.url, { method: "POST", headers, body: withCanonicalResource(form, request).toString() });
}

const LIMITERS = {
  "/.well-known/oauth-authorization-server": undefined,
  "/oauth/register": "REGISTER_RATE",
  // A hosted client refreshes all its users' tokens from a few addresses.
  "/oauth/token": "READ_RATE",
} as const;

for (const [path, limiter] of Object.entries(LIMITERS)) {
  mcpRoutes.all(path, async (c) => {
    requireOwnerKey(c.env);
    await limitRate(limiter && c.env[limiter], addressOf(c.req.raw));
    const request = path === "/oauth/token" ? await canonicalTokenRequest(c.req.raw) : c.req.raw;
    return authorizationServer(request).fetch(request, c.env, c.executionCtx as ExecutionContext);
  });
}
