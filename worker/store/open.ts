import type { ModelOverrides } from "../analysis/tokens/pricing.ts";
import { databasesOf, type Env } from "../env.ts";
import { ServiceError } from "../errors.ts";
import { overridesOf, type Project } from "./projects.ts";
import type { Database, Store } from "./store.ts";

/** The database that holds projects, keys and members. */
export const openDirectory = (env: Env): Database => ({ db: env.DB, calls: { d1: 0, r2: 0 } });

/** Stores that are opened with the same `calls` count together towards Cloudflare's limits on one invocation. */
export function openStore(env: Env, project: Pick<Project, "name" | "database">, calls = { d1: 0, r2: 0 }): Store {
  const db = databasesOf(env).get(project.database);
  if (!db) {
    throw new ServiceError(
      "not_configured",
      `This project's database, the D1 binding ${project.database}, is missing. Put it back in wrangler.toml.`,
    );
  }
  let cachedOverrides: Promise<ModelOverrides> | undefined;
  function overrides(): Promise<ModelOverrides> {
    cachedOverrides ??= overridesOf({ db: env.DB, calls }, project.name);
    return cachedOverrides;
  }
  return { db, bucket: env.CONTENT, project: project.name, calls, overrides };
}
