import { authenticate } from "../auth/authenticate.ts";
import { type Env, resultCap } from "../env.ts";
import { Budget } from "../queries/catch-up/catch-up.ts";
import type { QueryContext } from "../queries/support/query.ts";

/** What the caller of `request` may work with. `most` is the largest result that it may ask for. */
export function openContext(request: Request, env: Env, most?: number): QueryContext {
  const { project } = authenticate(request, env);
  const usual = resultCap(env);
  return {
    store: { db: env.DB, bucket: env.CONTENT, project, calls: { d1: 0, r2: 0 } },
    budget: new Budget(),
    cap: { usual, most: most ?? usual },
  };
}
