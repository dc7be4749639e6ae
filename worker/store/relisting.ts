import { askReachable } from "./each-database.ts";
import { queueFutureDated } from "./labels.ts";
import { statement } from "./statement.ts";
import { type ProjectDatabase, type Store, transactNamed } from "./store.ts";
import { ACTIVE_AT } from "./traces.ts";

const RELIST_CHUNK = 200;
const RELIST_ROUNDS = 50;

/** Copies last activity into the labels of traces that have grown since the last listing. */
export async function relistIn(database: ProjectDatabase): Promise<void> {
  const parameters = { project: database.project };
  const queued = `SELECT trace FROM chores WHERE task = 'relist' AND project = :project ORDER BY trace DESC LIMIT ${RELIST_CHUNK}`;
  for (let round = 0; round < RELIST_ROUNDS; round++) {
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
  await askReachable(store, relistIn);
}
