import type { Env } from "./env.ts";
import { app } from "./http/app.ts";
import { runCron } from "./jobs/cron.ts";

export default {
  fetch: app.fetch,
  scheduled: (event, env) => runCron(env, event.scheduledTime),
} satisfies ExportedHandler<Env>;
