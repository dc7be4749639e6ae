// The open routes in which the service describes itself.
import { Hono } from "hono";
import * as z from "zod";
import { SCHEMA_VERSION } from "../schema-version.ts";
import { API_ROUTES } from "./api.ts";
import { describeApi } from "./openapi.ts";
import { type Api, jsonRoute, mount } from "./routes/route.ts";

const health = jsonRoute({
  method: "get",
  path: "/health",
  name: "get_health",
  summary: "Check that the service is up",
  reply: z.object({ ok: z.literal(true), service: z.literal("ctxtrail"), schema_version: z.string() }),
  run: () => ({ ok: true, service: "ctxtrail", schema_version: SCHEMA_VERSION }) as const,
});

/** Built when it is first asked for, which most isolates never are. */
let document: object | undefined;

export const aboutRoutes = new Hono<Api>();

mount(aboutRoutes, [health]);
aboutRoutes.get("/openapi.json", (c) => {
  document ??= describeApi(API_ROUTES, { Service: [health] });
  return c.json({ ...document, servers: [{ url: new URL(c.req.url).origin }] });
});
