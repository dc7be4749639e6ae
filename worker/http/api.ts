// The routes under /v1.
import { Hono } from "hono";
import type { Env } from "../env.ts";
import { ingestBatch } from "../ingest/batch.ts";
import { LIMITS } from "../limits.ts";
import { exactBytes } from "../queries/exact-bytes.ts";
import { QUERIES } from "../queries/index.ts";
import { type QueryContext, runQuery } from "../queries/support/query.ts";
import { parseBody, readBody } from "./body.ts";
import { openContext } from "./context.ts";

export const api = new Hono<{ Bindings: Env; Variables: { context: QueryContext } }>();

api.use(async (c, next) => {
  c.set("context", openContext(c.req.raw, c.env, LIMITS.largestResultBytes));
  await next();
});

api.post("/steps", async (c) => {
  const reply = await ingestBatch(c.var.context.store, parseBody(await readBody(c.req.raw, LIMITS.postBytes)));
  return c.json(reply, reply.accepted === 0 && reply.rejected.length > 0 ? 422 : 200);
});

for (const part of ["request", "response"] as const) {
  api.get(`/traces/:trace_id/steps/:step_index/${part}`, async (c) => {
    const bytes = await exactBytes(c.var.context, c.req.param("trace_id"), c.req.param("step_index"), part);
    return new Response(bytes, {
      headers: {
        "content-type": "application/octet-stream",
        "content-disposition": `attachment; filename="${part}.bin"`,
      },
    });
  });
}

for (const query of QUERIES) {
  api.get(query.route, async (c) => {
    const given = Object.entries(c.req.queries()).map(([name, values = []]) => [
      name,
      values.length > 1 ? values : values[0],
    ]);
    return c.json(await runQuery(query, c.var.context, { ...Object.fromEntries(given), ...c.req.param() }));
  });
}
