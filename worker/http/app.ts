import { Hono } from "hono";
import type { Env } from "../env.ts";
import { ServiceError, toServiceError } from "../errors.ts";
import { serveMcp } from "../mcp/server.ts";
import { SCHEMA_VERSION } from "../schema-version.ts";
import { quote } from "../text.ts";
import { api } from "./api.ts";
import { openContext } from "./context.ts";
import { checkOrigin } from "./origin.ts";

export const app = new Hono<{ Bindings: Env }>({ strict: false });

app.use(async (c, next) => {
  await next();
  c.header("cache-control", "no-store");
  c.header("x-content-type-options", "nosniff");
  c.header("content-security-policy", "default-src 'none'; frame-ancestors 'none'; sandbox");
});

app.get("/health", (c) => c.json({ ok: true, service: "ctxtrail", schema_version: SCHEMA_VERSION }));

app.route("/v1", api);

app.all("/mcp", (c) => {
  checkOrigin(c.req.raw, c.env);
  return serveMcp(c.req.raw, openContext(c.req.raw, c.env));
});

app.notFound((c) => {
  throw new ServiceError(
    "not_found",
    `There is no route ${c.req.method} ${quote(c.req.path)}. MCP is at /mcp, and steps go to POST /v1/steps.`,
  );
});

app.onError((error, c) => {
  const { code, message, status } = toServiceError(error);
  if (code === "unavailable") c.header("retry-after", "1");
  if (code === "unauthorized") c.header("www-authenticate", "Bearer");
  return c.json({ error: { code, message } }, status);
});
