// Puts a question about a whole project to each of its databases.
import { ServiceError } from "../errors.ts";
import { databaseOf, type ProjectDatabase, type Store } from "./store.ts";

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

/**
 * Whether a trace's database has answered so far. One can fail after it has listed its traces. Those are then dropped, so
 * that the answer leaves out just what it says that it does.
 */
export const isReachable = (store: Store, trace: { database: number }): boolean =>
  !store.unreachable.has(databaseOf(store, trace).binding);

/** Asks each database about those of `traces` that it holds. Fails if any database does. */
export function askAllHolders<Trace extends { database: number }, Answer>(
  store: Store,
  traces: Trace[],
  ask: (database: ProjectDatabase, held: Trace[]) => Promise<Answer>,
): Promise<Answer[]> {
  const byDatabase = Map.groupBy(traces, (trace) => databaseOf(store, trace));
  return Promise.all([...byDatabase].map(([database, held]) => ask(database, held)));
}

/** As `askAllHolders`, with the answers of the databases that can be reached. */
export const askReachableHolders: typeof askAllHolders = async (store, traces, ask) => {
  const answers = await askAllHolders(store, traces, (database, held) =>
    askIfReachable(store, database, () => ask(database, held)),
  );
  return answers.filter((answer) => answer !== undefined);
};

/** The answers of the databases that can be reached. The caller has to tell its reader of `store.unreachable`. */
export async function askReachable<Answer>(store: Store, ask: Question<Answer>): Promise<Answer[]> {
  const answers = await askAll(store, (database) => askIfReachable(store, database, ask));
  return answers.filter((answer) => answer !== undefined);
}
