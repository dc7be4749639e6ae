// What the consumer of the analysis queue does with its messages.
import type { Env } from "../env.ts";
import { type AlertNudge, alertNudgeSchema } from "../store/alert-nudges.ts";
import { nudgeSchema } from "../store/nudges.ts";
import { openDirectory, openStore } from "../store/open.ts";
import { findProject } from "../store/projects.ts";
import type { Database } from "../store/store.ts";
import { toServiceError } from "../errors.ts";
import { deliver } from "./alerts/deliver.ts";
import { evaluateAlerts, requestEvaluation } from "./alerts/evaluate.ts";
import { drainBacklog } from "./analysis-backlog.ts";
import { WorkBudget } from "./work-budget.ts";

const RETRY_SECONDS = 30;

async function followNudge(env: Env, body: unknown, directory: Database, budget: WorkBudget): Promise<void> {
  const message = nudgeSchema.safeParse(body).data;
  const project = message && (await findProject(directory, message.project));
  if (!message || !project) return;
  const store = openStore(env, project, directory.calls);
  const database = store.databases[message.database];
  if (database) await drainBacklog({ store, database, budget }, { after: message.after });
  // Also if nothing was left to save: a query may have analysed the posted traces first, and it tells nobody.
  if (database && project.has_alerts) await requestEvaluation(store);
}

async function followAlertNudge(
  env: Env,
  message: AlertNudge,
  directory: Database,
  context: ExecutionContext,
): Promise<void> {
  if (message.kind === "deliver") {
    // The queue does not wait for the receiver. If the attempt is cut short, the cron trigger finds the message still pending.
    const attempt = deliver(directory, env.ANALYSIS_QUEUE, message.id, Date.now());
    context.waitUntil(attempt.catch((error) => console.error({ alerts: toServiceError(error).message })));
    return;
  }
  const project = await findProject(directory, message.project);
  if (project?.has_alerts) await evaluateAlerts(openStore(env, project, directory.calls), Date.now(), message);
}

export async function consumeQueue(env: Env, { messages }: MessageBatch, context: ExecutionContext): Promise<void> {
  const directory = openDirectory(env);
  const budget = WorkBudget.forBackground();
  for (const repeats of Map.groupBy(messages, ({ body }) => JSON.stringify(body)).values()) {
    try {
      const { body } = repeats[0]!;
      const forAlerts = alertNudgeSchema.safeParse(body).data;
      if (forAlerts) await followAlertNudge(env, forAlerts, directory, context);
      else await followNudge(env, body, directory, budget);
      // Each is acknowledged singly, because one failure would otherwise repeat the whole batch.
      for (const message of repeats) message.ack();
    } catch (error) {
      console.error({ analysis: toServiceError(error).message });
      for (const message of repeats) message.retry({ delaySeconds: RETRY_SECONDS });
    }
  }
}
