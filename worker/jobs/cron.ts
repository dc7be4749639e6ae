// What the cron trigger does: as much erasure and analysis as one invocation allows. The next one goes on with the rest.
import type { Env } from "../env.ts";
import { toServiceError } from "../errors.ts";
import { deleteExpiredSessions } from "../store/credentials.ts";
import { relist } from "../store/listing.ts";
import { openDirectory, openStore } from "../store/open.ts";
import { collectOrphans, GRACE_MS } from "../store/orphans.ts";
import { allProjects, type Project, removeClosedProject } from "../store/projects.ts";
import type { Database, Store } from "../store/store.ts";
import { analyseWaiting } from "./analysis-backlog.ts";
import { clearProject, purgeAll } from "./erasure.ts";
import { WorkBudget } from "./work-budget.ts";

const DAY_MS = 86_400_000;
/** As `crons` in wrangler.toml says. */
const CRON_PERIOD_MS = 300_000;

interface CronRun {
  /** The database that holds the projects themselves. */
  directory: Database;
  budget: WorkBudget;
  now: number;
}

async function eraseInProject(store: Store, project: Project, { directory, budget, now }: CronRun): Promise<void> {
  await collectOrphans(store, now);
  const { deleted_at: deletedAt, retention_days: days } = project;
  if (deletedAt === null) {
    await purgeAll(store, days === null ? undefined : now - days * DAY_MS, budget);
    return;
  }
  const isCleared = await clearProject(store, budget);
  // Its name stays taken until no upload that began before it was closed can still arrive.
  if (isCleared && now - deletedAt > GRACE_MS) await removeClosedProject(directory, store.project);
}

async function analyseInProject(store: Store, project: Project, { budget }: CronRun): Promise<void> {
  if (project.deleted_at !== null) return;
  await relist(store);
  await analyseWaiting(store, budget);
}

/** Each run starts at another project, so that one with a backlog cannot starve the others. */
function inTurn(projects: Project[], now: number): Project[] {
  const first = Math.floor(now / CRON_PERIOD_MS) % projects.length;
  return [...projects.slice(first), ...projects.slice(0, first)];
}

export async function runCron(env: Env, now: number): Promise<void> {
  const directory = openDirectory(env);
  const run = { directory, budget: WorkBudget.forBackground(), now };
  await deleteExpiredSessions(directory, now);
  const projects = inTurn(await allProjects(directory), now);
  // Erasure goes first: a query does the analysis that it needs, but nothing else erases.
  for (const task of [eraseInProject, analyseInProject]) {
    for (const project of projects) {
      if (run.budget.isSpent(directory)) return;
      try {
        await task(openStore(env, project, directory.calls), project, run);
      } catch (error) {
        console.error({ project: project.name, upkeep: toServiceError(error).message });
      }
    }
  }
}
