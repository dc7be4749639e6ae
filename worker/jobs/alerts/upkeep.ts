// The cron trigger's part in alerts. It hands the work to the queue, and does itself whatever the queue does not take.
import pMap from "p-map";
import { toServiceError } from "../../errors.ts";
import { dueMessages } from "../../store/alert-events.ts";
import { enqueue } from "../../store/nudges.ts";
import type { Database, Store } from "../../store/store.ts";
import { deliver } from "./deliver.ts";
import { evaluateAlerts } from "./evaluate.ts";

/**
 * Erasure and analysis stop at 700 of the 1,000 queries that an invocation may make. Alerts have a share of the rest, so that
 * a backlog cannot silence them.
 */
const EVALUATE_UNTIL_QUERIES = 850;
const DELIVER_UNTIL_QUERIES = 950;
/** Cloudflare makes a further connection wait, and its wait would count against its timeout. */
const CONNECTIONS = 6;
const MESSAGES_OF_EACH_ALERT = 20;

const logFailure = (error: unknown): void => console.error({ alerts: toServiceError(error).message });

/** One alert's messages. It stops at the first that fails, so that a slow receiver costs a run only one timeout. */
async function deliverInTurn(directory: Database, queue: Queue | undefined, ids: string[], now: number): Promise<void> {
  for (const id of ids) {
    if (await enqueue(queue, { kind: "deliver", id })) continue;
    if (directory.calls.d1 >= DELIVER_UNTIL_QUERIES) return;
    const hasFailed = await deliver(directory, queue, id, now);
    if (hasFailed) return;
  }
}

/** `stores` are those of the projects that have alerts. */
export async function keepUpAlerts(stores: Store[], now: number): Promise<void> {
  const [first] = stores;
  if (!first) return;
  const { directory, queue } = first;
  for (const store of stores) {
    const isQueued = await enqueue(queue, { kind: "evaluate", project: store.project, withTotals: true });
    if (isQueued || directory.calls.d1 >= EVALUATE_UNTIL_QUERIES) continue;
    await evaluateAlerts(store, now, { withTotals: true }).catch(logFailure);
  }

  const due = await dueMessages(directory, now, MESSAGES_OF_EACH_ALERT);
  const idsOfEachAlert = [...Map.groupBy(due, ({ alert }) => alert).values()].map((rows) => rows.map(({ id }) => id));
  await pMap(idsOfEachAlert, (ids) => deliverInTurn(directory, queue, ids, now).catch(logFailure), {
    concurrency: CONNECTIONS,
  });
}
