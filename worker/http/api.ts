// The routes under /v1.
import { type Context, Hono } from "hono";
import { authenticate } from "../auth/authenticate.ts";
import { addMember, createKey, listKeys, listMembers, removeMember, revokeKey } from "../auth/credentials.ts";
import type { Caller } from "../auth/identity.ts";
import { changeProject, createProject, deleteProject, listProjects, reportUsage } from "../auth/projects.ts";
import type { Env } from "../env.ts";
import { ServiceError } from "../errors.ts";
import { quote } from "../text.ts";
import { ingestBatch } from "../ingest/batch.ts";
import { ingestFile } from "../ingest/file.ts";
import { LIMITS } from "../limits.ts";
import { exactBytes } from "../queries/exact-bytes.ts";
import { exportTrace } from "../queries/export-trace.ts";
import { QUERIES } from "../queries/index.ts";
import { flag, jsonObject } from "../queries/support/arguments.ts";
import { type QueryContext, runQuery } from "../queries/support/query.ts";
import { eraseTrace } from "../queries/upkeep.ts";
import { demand } from "../roles.ts";
import { validate } from "../validation.ts";
import { bodyText, parseBody, readBody } from "./body.ts";
import { openContext } from "./context.ts";
import { receiveSpans } from "./otlp-route.ts";
import { limitRate } from "./rate-limit.ts";

interface Api {
  Bindings: Env;
  Variables: { caller: Caller };
}

export const api = new Hono<Api>();

const contextOf = (c: Context<Api>): QueryContext =>
  openContext(c.req.raw, c.env, c.var.caller, LIMITS.largestResultBytes);
const smallBody = async (c: Context<Api>): Promise<unknown> => parseBody(await readBody(c.req.raw, LIMITS.formBytes));

function argumentsOf(c: Context<Api>): object {
  const given = Object.entries(c.req.queries()).filter(([name]) => name !== "project");
  return Object.fromEntries(given.map(([name, values = []]) => [name, values.length > 1 ? values : values[0]]));
}

api.use(async (c, next) => {
  const caller = await authenticate(c.req.raw, c.env);
  await limitRate(c.req.method === "POST" ? c.env.INGEST_RATE : c.env.READ_RATE, caller.id);
  const stranger = Object.keys(c.req.query()).find((name) => name !== "project" && name !== "erase");
  // A misspelt project must not delete in another.
  if (c.req.method === "DELETE" && stranger !== undefined)
    throw new ServiceError(
      "invalid_argument",
      `${quote(stranger)} is not a parameter here. Use project to name a project.`,
    );
  c.set("caller", caller);
  await next();
});

api.post("/steps", async (c) => {
  demand(c.var.caller.role, "send traces");
  const reply = await ingestBatch(contextOf(c).store, parseBody(await readBody(c.req.raw, LIMITS.postBytes)));
  return c.json(reply, reply.accepted === 0 && reply.rejected.length > 0 ? 422 : 200);
});

api.post("/traces", (c) => {
  demand(c.var.caller.role, "send traces");
  return receiveSpans(c, contextOf(c).store);
});

api.post("/import", async (c) => {
  demand(c.var.caller.role, "send traces");
  const reply = await ingestFile(contextOf(c).store, bodyText(await readBody(c.req.raw, LIMITS.postBytes)));
  return c.json(reply, reply.accepted === 0 && reply.rejected.length > 0 ? 422 : 200);
});

api.get("/traces/:trace_id/export", async (c) => {
  const { text, cursor } = await exportTrace(contextOf(c), { ...c.req.query(), ...c.req.param() });
  return c.body(text, 200, {
    "content-type": "application/jsonl; charset=utf-8",
    "content-disposition": 'attachment; filename="trace.jsonl"',
    ...(cursor && { "ctxtrail-next-cursor": cursor }),
  });
});

for (const part of ["request", "response"] as const) {
  api.get(`/traces/:trace_id/steps/:step_index/${part}`, async (c) => {
    const bytes = await exactBytes(contextOf(c), c.req.param("trace_id"), c.req.param("step_index"), part);
    return new Response(bytes, {
      headers: {
        "content-type": "application/octet-stream",
        "content-disposition": `attachment; filename="${part}.bin"`,
      },
    });
  });
}

for (const query of QUERIES) {
  api.get(query.route, async (c) =>
    c.json(await runQuery(query, contextOf(c), { ...argumentsOf(c), ...c.req.param() })),
  );
  if (!query.takesBody) continue;
  api.post(query.route, async (c) => {
    demand(c.var.caller.role, "read traces");
    const body = validate(
      jsonObject,
      parseBody(await readBody(c.req.raw, LIMITS.largestResultBytes)),
      "invalid_argument",
      "The body",
    );
    return c.json(await runQuery(query, contextOf(c), { ...argumentsOf(c), ...body, ...c.req.param() }));
  });
}

api.delete("/traces/:trace_id", async (c) => c.json(await eraseTrace(contextOf(c), c.req.param("trace_id"))));

api.get("/usage", async (c) => c.json(await reportUsage(c.env, c.var.caller)));

api.get("/projects", async (c) => c.json(await listProjects(c.env, c.var.caller)));
api.post("/projects", async (c) => c.json(await createProject(c.env, c.var.caller, await smallBody(c)), 201));
api.patch("/projects/:name", async (c) =>
  c.json(await changeProject(c.env, c.var.caller, c.req.param("name"), await smallBody(c))),
);
api.delete("/projects/:name", async (c) => {
  const erase = validate(flag, c.req.query("erase") ?? false, "invalid_argument", "erase");
  return c.json(await deleteProject(c.env, c.var.caller, c.req.param("name"), erase));
});

api.get("/keys", async (c) => c.json(await listKeys(c.env, c.var.caller)));
api.post("/keys", async (c) => c.json(await createKey(c.env, c.var.caller, await smallBody(c)), 201));
api.delete("/keys/:id", async (c) => c.json(await revokeKey(c.env, c.var.caller, c.req.param("id"))));

api.get("/members", async (c) => c.json(await listMembers(c.env, c.var.caller)));
api.post("/members", async (c) => c.json(await addMember(c.env, c.var.caller, await smallBody(c)), 201));
api.delete("/members/:id", async (c) => c.json(await removeMember(c.req.raw, c.env, c.var.caller, c.req.param("id"))));
