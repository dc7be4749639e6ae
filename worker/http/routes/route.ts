// A route is one value that both serves requests and describes itself, so /openapi.json cannot drift from the service.
import type { Context, Hono } from "hono";
import type * as z from "zod";
import type { Caller } from "../../auth/identity.ts";
import type { Env } from "../../env.ts";
import { LIMITS } from "../../limits.ts";
import type { QueryContext } from "../../queries/support/query-context.ts";
import { openContext } from "../context.ts";
import { jsonReply } from "../json-reply.ts";

export interface Api {
  Bindings: Env;
  Variables: { caller: Caller };
}

/** By media type, the schema of a JSON body, or null for text or bytes. */
export type Content = Record<string, z.ZodType | null>;

export interface Reply {
  description: string;
  content: Content;
  /** What each header of ours says. */
  headers?: Record<string, string>;
}

export interface Route {
  method: "get" | "post" | "patch" | "delete";
  /** In hono's form, as in `/keys/:id`. */
  path: string;
  /** The operation's id. */
  name: string;
  summary: string;
  description?: string;
  /** Those that the path does not name are in the query string. */
  parameters?: z.ZodObject;
  body?: Content;
  /** Any other status brings the usual error, unless there is a `default`. */
  replies: Partial<Record<200 | 201 | 422 | "default", Reply>>;
  handle(c: Context<Api>): Response | Promise<Response>;
}

export const json = (schema: z.ZodType): Content => ({ "application/json": schema });

interface JsonRoute<Schema extends z.ZodType> extends Omit<Route, "replies" | "handle"> {
  status?: 201;
  reply: Schema;
  run(c: Context<Api>): NoInfer<z.output<Schema>> | Promise<NoInfer<z.output<Schema>>>;
}

/** A route with one reply, in JSON. The compiler holds `run` to its schema. */
export function jsonRoute<Schema extends z.ZodType>(route: JsonRoute<Schema>): Route {
  const status = route.status ?? 200;
  return {
    ...route,
    replies: { [status]: { description: status === 201 ? "Created." : "Success.", content: json(route.reply) } },
    handle: async (c) => jsonReply(c, (await route.run(c)) as object, status),
  };
}

export function mount(app: Hono<Api>, routes: Route[]): void {
  for (const route of routes) app.on(route.method, route.path, (c) => route.handle(c));
}

export const isInPath = (path: string, name: string): boolean => path.split("/").includes(`:${name}`);

/** A parameter that the route's path names. */
export const pathValue = (c: Context<Api>, name: string): string => c.req.param(name)!;

export const contextOf = (c: Context<Api>): QueryContext => openContext(c, c.var.caller, LIMITS.largestResultBytes);
