import { askReachable } from "./each-database.ts";
import { queueFutureDated } from "./labels.ts";
import { statement } from "./statement.ts";
import { type ProjectDatabase, type Store, transactNamed } from "./store.ts";
import { ACTIVE_AT } from "./traces.ts";

const RELIST_CHUNK = 200;
/** Each round is a query. These are the most for one database, and for all of a project's together. */
const RELIST_ROUNDS = 50;
const ROUNDS_IN_ALL = 100;

/** Copies last activity into the labels of traces that have grown since the last listing. */
export async function relistIn(database: ProjectDatabase, rounds = RELIST_ROUNDS): Promise<void> {
  const parameters = { project: database.project };
  const queued = `SELECT trace FROM chores WHERE task = 'relist' AND project = :project ORDER BY trace DESC LIMIT ${RELIST_CHUNK}`;
  for (let round = 0; round < rounds; round++) {
    const { dequeued } = await transactNamed<{ dequeued: unknown[] }>(database, {
      futureDated: round === 0 ? queueFutureDated(database) : [],
      update: statement(
        `UPDATE labels SET active_at = (SELECT ${ACTIVE_AT} FROM traces t WHERE t.id = labels.trace) WHERE trace IN (${queued})`,
        parameters,
      ),
      dequeued: statement(
        `DELETE FROM chores WHERE task = 'relist' AND project = :project AND trace IN (${queued}) RETURNING trace`,
        parameters,
      ),
    });
    if (dequeued.length < RELIST_CHUNK) return;
  }
}

export async function relist(store: Store): Promise<void> {
  const rounds = Math.min(RELIST_ROUNDS, Math.ceil(ROUNDS_IN_ALL / store.databases.length));
  await askReachable(store, (database) => relistIn(database, rounds));
}
