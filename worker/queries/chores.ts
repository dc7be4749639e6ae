// What the cron trigger does.
import type { Env } from "../env.ts";
import { projectsToAnalyse } from "../store/analysis.ts";
import { relist } from "../store/listing.ts";
import { analyseWaiting, Budget } from "./catch-up/catch-up.ts";

export async function runChores(env: Env): Promise<void> {
  const shared = { db: env.DB, bucket: env.CONTENT, calls: { d1: 0, r2: 0 } };
  const budget = new Budget();
  for (const project of await projectsToAnalyse(shared)) {
    const store = { ...shared, project };
    if (budget.isSpent(store)) return;
    await relist(store);
    await analyseWaiting(store, budget);
  }
}
