// Spreads a project over the shared databases that have been bound since it last grew.
import { databasesOf, type Env, sharedBinding } from "../env.ts";
import { toServiceError } from "../errors.ts";
import { LIMITS } from "../limits.ts";
import { isShared, openDirectory, openStore } from "./open.ts";
import { type ProjectSettings, recordSpread } from "./projects.ts";
import { type Database, selectOne, type Store } from "./store.ts";

/** How many shared databases this Worker binds, counted up to the first number that is missing. */
export function sharedDatabaseCount(env: Env): number {
  const bound = databasesOf(env);
  let count = 1;
  while (count < LIMITS.databases && bound.has(sharedBinding(count))) count++;
  return count;
}

/** A database's random id. This fails unless it has been migrated. */
export async function idOf(database: Database): Promise<string | undefined> {
  const sql = "SELECT value, (SELECT 1 FROM forwards LIMIT 0) FROM upkeep WHERE name = 'id'";
  return (await selectOne<{ value: string }>(database, sql))?.value;
}

/** Why the store's databases cannot take traces. Undefined if they all can. */
async function obstacleIn({ databases }: Store): Promise<string | undefined> {
  const ids = await Promise.allSettled(databases.map(idOf));
  const bindingsById = new Map<string | undefined, string>();
  for (const [index, id] of ids.entries()) {
    const { binding } = databases[index]!;
    if (id.status === "rejected") return `${binding}: ${toServiceError(id.reason).message}`;
    const twin = bindingsById.get(id.value);
    if (twin) return `${twin} and ${binding} are the same database, or copies of one. Bind an empty one.`;
    bindingsById.set(id.value, binding);
  }
  return undefined;
}

export interface Growth {
  store: Store;
  /** Set if more databases are bound than the project uses, with the reason. */
  obstacle?: string;
}

/** Opens a project's store, having first taken in any new databases. A project never gives one up. */
export async function openGrownStore(env: Env, project: ProjectSettings, calls?: Store["calls"]): Promise<Growth> {
  const store = openStore(env, project, calls);
  const count = sharedDatabaseCount(env);
  if (!isShared(project) || count <= store.databases.length) return { store };

  const grown = { ...project, spread: JSON.stringify([...store.spread, count]) };
  const obstacle = await obstacleIn(openStore(env, grown, store.calls));
  if (obstacle) return { store, obstacle };
  const spread = await recordSpread(openDirectory(env, store.calls), project, grown.spread);
  return { store: openStore(env, { ...project, spread }, store.calls) };
}
