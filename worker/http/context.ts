import type { Context } from "hono";
import type { Caller } from "../auth/identity.ts";
import { type Env, resultCap } from "../env.ts";
import { WorkBudget } from "../jobs/work-budget.ts";
import type { QueryContext } from "../queries/support/query-context.ts";
import { openStore } from "../store/open.ts";

/** What a caller works with. `most` is the largest result that it may ask for. */
export function openContext<Route extends { Bindings: Env }>(
  c: Context<Route>,
  { project, role }: Caller,
  most?: number,
): QueryContext {
  const usual = resultCap(c.env);
  const { origin } = new URL(c.req.url);
  return {
    store: { ...openStore(c.env, project), memory: c.get("memory") },
    role,
    origin,
    budget: WorkBudget.forQuery(),
    cap: { usual, most: most ?? usual },
  };
}
