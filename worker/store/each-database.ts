// Puts a question about a whole project to each of its databases.
import { ServiceError } from "../errors.ts";
import type { ProjectDatabase, Store } from "./store.ts";

type Question<Answer> = (database: ProjectDatabase) => Promise<Answer>;

/** Fails if any database does. */
export const askAll = <Answer>(store: Store, ask: Question<Answer>): Promise<Answer[]> =>
  Promise.all(store.databases.map(ask));

/** Undefined if the database is down. It is then noted in `unreachable`, and is not asked again in this invocation. */
export async function askIfReachable<Answer>(
  store: Store,
  database: ProjectDatabase,
  ask: Question<Answer>,
): Promise<Answer | undefined> {
  // A part of nothing is no answer, so a project with one database fails as that does.
  if (store.databases.length === 1) return ask(database);
  if (store.unreachable.has(database.binding)) return undefined;
  try {
    return await ask(database);
  } catch (error) {
    if (!(error instanceof ServiceError) || error.status < 500) throw error;
    store.unreachable.add(database.binding);
    if (store.unreachable.size === store.databases.length) throw error;
    return undefined;
  }
}

/** The answers of the databases that can be reached. The caller has to tell its reader of `store.unreachable`. */
export async function askReachable<Answer>(store: Store, ask: Question<Answer>): Promise<Answer[]> {
  const answers = await askAll(store, (database) => askIfReachable(store, database, ask));
  return answers.filter((answer) => answer !== undefined);
}
