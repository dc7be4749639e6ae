import { Reservation } from "../admission.ts";
import type { ModelOverrides } from "../analysis/tokens/pricing.ts";
import { databasesOf, type Env, sharedBinding } from "../env.ts";
import { ServiceError } from "../errors.ts";
import type { ProjectSettings } from "./projects.ts";
import type { Calls, Database, Store } from "./store.ts";

const noCalls = (): Calls => ({ d1: 0, r2: 0 });

/** The database that holds projects, keys and members. */
export const openDirectory = (env: Env, calls = noCalls()): Database => ({ binding: "DB", db: env.DB, calls });

/** A project that names a database of its own is never spread. */
export const isShared = ({ database }: Pick<ProjectSettings, "database">): boolean => database === sharedBinding(0);

/** Stores that are opened with the same `calls` count together towards Cloudflare's limits on one invocation. */
export function openStore(env: Env, project: ProjectSettings, calls = noCalls()): Store {
  const bound = databasesOf(env);
  if (!bound.has(project.database)) {
    throw new ServiceError(
      "not_configured",
      `This project's database, the D1 binding ${project.database}, is missing. Put it back in wrangler.toml.`,
    );
  }
  const spread = JSON.parse(project.spread) as number[];
  const bindings = isShared(project)
    ? Array.from({ length: Math.max(...spread) }, (_, index) => sharedBinding(index))
    : [project.database];
  return {
    project: project.name,
    databases: bindings.map((binding, index) => ({
      binding,
      db: bound.get(binding),
      calls,
      project: project.name,
      index,
    })),
    directory: openDirectory(env, calls),
    spread,
    unreachable: new Set(),
    bucket: env.CONTENT,
    queue: env.ANALYSIS_QUEUE,
    calls,
    memory: new Reservation(),
    overrides: JSON.parse(project.models) as ModelOverrides,
  };
}
