import type { Env } from "./env.ts";
import { app } from "./http/app.ts";
import { runCron } from "./jobs/cron.ts";
import { consumeQueue } from "./jobs/queue.ts";

export default {
  fetch: app.fetch,
  queue: (batch, env, context) => consumeQueue(env, batch, context),
  scheduled: (event, env) => runCron(env, event.scheduledTime),
} satisfies ExportedHandler<Env>;
