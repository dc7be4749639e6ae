// What the cron trigger does: as much erasure as one invocation allows, and then seeing to it that no analysis or
// alert is forgotten. The next one goes on with the rest.
import type { Env } from "../env.ts";
import { toServiceError } from "../errors.ts";
import { deleteExpiredSessions } from "../store/credentials.ts";
import { nudge, SETTLING_MS } from "../store/nudges.ts";
import { openDirectory, openStore } from "../store/open.ts";
import { collectOrphans, GRACE_MS } from "../store/orphans.ts";
import { allProjects, type Project, removeClosedProject } from "../store/projects.ts";
import { relistIn } from "../store/relisting.ts";
import type { Database } from "../store/store.ts";
import { keepUpAlerts } from "./alerts/upkeep.ts";
import { drainBacklog } from "./analysis-backlog.ts";
import { clearProject, purgeAll, type Upkeep } from "./erasure.ts";
import { WorkBudget } from "./work-budget.ts";

const DAY_MS = 86_400_000;
/** As `crons` in wrangler.toml says. */
const CRON_PERIOD_MS = 300_000;

/** The part of a project that one database holds. */
interface Part extends Upkeep {
  project: Project;
}

function logFailure(project: Project, error: unknown): void {
  console.error({ project: project.name, upkeep: toServiceError(error).message });
}

function partsOf(env: Env, project: Project, { calls }: Database, budget: WorkBudget): Part[] {
  try {
    const store = openStore(env, project, calls);
    return store.databases.map((database) => ({ project, store, database, budget }));
  } catch (error) {
    logFailure(project, error);
    return [];
  }
}

/** Multiples of the golden ratio fall evenly between 0 and 1, however few of them are taken. */
const GOLDEN_RATIO = (1 + Math.sqrt(5)) / 2;

/**
 * Each run starts at another part, so that one with a backlog cannot starve the others. The start jumps, because a run
 * reaches about a hundred parts: moving on by one, the last of a thousand would wait for days.
 */
function inTurn(parts: Part[], now: number): Part[] {
  const run = Math.floor(now / CRON_PERIOD_MS);
  const first = Math.floor(((run * GOLDEN_RATIO) % 1) * parts.length);
  return [...parts.slice(first), ...parts.slice(0, first)];
}

/** Does a task in each part while the budget lasts. Gives the parts in which it says that it is done. */
async function inEach(parts: Part[], task: (part: Part) => Promise<boolean | void>): Promise<Set<Part>> {
  const done = new Set<Part>();
  for (const part of parts) {
    if (part.budget.isSpent(part.store)) break;
    try {
      if (await task(part)) done.add(part);
    } catch (error) {
      logFailure(part.project, error);
    }
  }
  return done;
}

async function erase(part: Part, now: number): Promise<boolean> {
  await collectOrphans(part.store, part.database, now);
  const { deleted_at: deletedAt, retention_days: days } = part.project;
  if (deletedAt !== null) return clearProject(part);
  return purgeAll(part, days === null ? undefined : now - days * DAY_MS);
}

export async function runCron(env: Env, now: number): Promise<void> {
  const directory = openDirectory(env);
  const budget = WorkBudget.forBackground();
  await deleteExpiredSessions(directory, now);
  const projects = await allProjects(directory);
  const parts = inTurn(
    projects.flatMap((project) => partsOf(env, project, directory, budget)),
    now,
  );
  const openParts = parts.filter(({ project }) => project.deleted_at === null);

  // A nudge may have been lost. Sending them all again takes none of the budget.
  const unnudged: Part[] = [];
  for (const part of openParts) {
    const isSent = await nudge(part.store, part.database);
    if (!isSent) unnudged.push(part);
  }

  // Erasure goes first: a query does the analysis that it needs, but nothing else erases.
  const erased = await inEach(parts, (part) => erase(part, now));
  for (const [{ name, deleted_at: deletedAt }, ofProject] of Map.groupBy(parts, ({ project }) => project)) {
    // Its name stays taken until no upload that began before it was closed can still arrive.
    const isOver = deletedAt !== null && now - deletedAt > GRACE_MS;
    if (isOver && ofProject.every((part) => erased.has(part))) await removeClosedProject(directory, name);
  }
  await inEach(openParts, ({ database }) => relistIn(database));
  // The next run is minutes away, so this one does not leave the traces that are still settling to it.
  const aheadMs = Math.max(0, now - Date.now()) + SETTLING_MS;
  await inEach(unnudged, (part) => drainBacklog(part, { aheadMs }));

  // Alerts come last, so that they see that analysis, and no receiver keeps anything else waiting.
  const watched = new Set(openParts.filter(({ project }) => project.has_alerts).map(({ store }) => store));
  await keepUpAlerts([...watched], Math.max(now, Date.now()));
}
