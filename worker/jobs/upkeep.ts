// Erasure, and the rest of the work that the cron trigger does in bounded pieces.
import * as z from "zod";
import type { Env } from "../env.ts";
import { ServiceError, toServiceError } from "../errors.ts";
import { demand } from "../roles.ts";
import { deleteExpiredSessions } from "../store/credentials.ts";
import { dropTombstones, markErased, markExpired, purgeChunk, tracesToPurge } from "../store/erasure.ts";
import { relist } from "../store/listing.ts";
import { openDirectory, openStore } from "../store/open.ts";
import { collectOrphans, GRACE_MS } from "../store/orphans.ts";
import { allProjects, type Project, removeClosedProject } from "../store/projects.ts";
import type { Store } from "../store/store.ts";
import type { TraceRow } from "../store/traces.ts";
import { quote } from "../text.ts";
import { isValidId } from "../validation.ts";
import { analyseWaiting } from "./analysis-backlog.ts";
import { Budget } from "./work-budget.ts";
import type { QueryContext } from "../queries/support/query.ts";

const DAY_MS = 86_400_000;

async function purge(store: Store, traces: TraceRow[], budget: Budget): Promise<boolean> {
  while (!(await purgeChunk(store, traces))) if (budget.isSpent(store)) return false;
  return true;
}

export const erasureSchema = z.object({
  trace_id: z.string(),
  project: z.string(),
  erased: z.literal(true),
  complete: z.boolean().describe("False if the cron trigger has the rest to delete. It is unreadable either way."),
});

export async function eraseTrace(
  { store, role, budget }: QueryContext,
  traceId: string,
): Promise<z.output<typeof erasureSchema>> {
  demand(role, "manage a project");
  const trace = isValidId(traceId) ? await markErased(store, traceId) : undefined;
  if (!trace)
    throw new ServiceError(
      "not_found",
      `There is no trace ${quote(traceId)} in this project. Erasing takes the exact id, from list_traces.`,
    );
  return { trace_id: traceId, project: store.project, erased: true, complete: await purge(store, [trace], budget) };
}

/** Purges what is marked, and with a `cutoff` what has expired. Returns whether nothing is left. */
async function purgeAll(store: Store, cutoff: number | undefined, budget: Budget): Promise<boolean> {
  for (;;) {
    let marked = await tracesToPurge(store);
    if (marked.length === 0 && cutoff !== undefined) {
      await markExpired(store, cutoff);
      marked = await tracesToPurge(store);
    }
    if (marked.length === 0) return true;
    if (budget.isSpent(store) || !(await purge(store, marked, budget))) return false;
  }
}

/** Erases a closed project's traces. Returns whether that is done. */
export async function clearProject(store: Store, budget: Budget): Promise<boolean> {
  return (await purgeAll(store, Number.MAX_SAFE_INTEGER, budget)) && (await dropTombstones(store));
}

export async function runUpkeep(env: Env, now: number): Promise<void> {
  const directory = openDirectory(env);
  const budget = new Budget(2.5);
  await deleteExpiredSessions(directory, now);
  const projects = await allProjects(directory);
  // Each run starts at another project, so that one with a backlog cannot starve the others.
  const first = Math.floor(now / 300_000) % projects.length;

  const erase = async (store: Store, { deleted_at, retention_days: days }: Project): Promise<void> => {
    await collectOrphans(store, now);
    if (deleted_at === null) await purgeAll(store, days === null ? undefined : now - days * DAY_MS, budget);
    // Its name stays taken until no upload that began before it closed can still arrive.
    else if ((await clearProject(store, budget)) && now - deleted_at > GRACE_MS)
      await removeClosedProject(directory, store.project);
  };
  const derive = async (store: Store, { deleted_at }: Project): Promise<void> => {
    if (deleted_at !== null) return;
    await relist(store);
    await analyseWaiting(store, budget);
  };
  // A query does its own analysis, but nothing else erases.
  for (const task of [erase, derive]) {
    for (const project of [...projects.slice(first), ...projects.slice(0, first)]) {
      if (budget.isSpent(directory)) return;
      try {
        await task(openStore(env, project, directory.calls), project);
      } catch (error) {
        console.error({ project: project.name, upkeep: toServiceError(error).message });
      }
    }
  }
}
