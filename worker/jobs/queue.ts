// What the consumer of the analysis queue does with its messages.
import type { Env } from "../env.ts";
import { nudgeSchema } from "../store/nudges.ts";
import { openDirectory, openStore } from "../store/open.ts";
import { findProject } from "../store/projects.ts";
import type { Database } from "../store/store.ts";
import { toServiceError } from "../errors.ts";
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
}

export async function consumeQueue(env: Env, { messages }: MessageBatch): Promise<void> {
  const directory = openDirectory(env);
  const budget = WorkBudget.forBackground();
  for (const repeats of Map.groupBy(messages, ({ body }) => JSON.stringify(body)).values()) {
    try {
      await followNudge(env, repeats[0]!.body, directory, budget);
      // Each is acknowledged singly, because one failure would otherwise repeat the whole batch.
      for (const message of repeats) message.ack();
    } catch (error) {
      console.error({ analysis: toServiceError(error).message });
      for (const message of repeats) message.retry({ delaySeconds: RETRY_SECONDS });
    }
  }
}
