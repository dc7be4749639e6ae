import type { Env } from "./env.ts";
import { app } from "./http/app.ts";
import { runUpkeep } from "./jobs/upkeep.ts";

export default {
  fetch: app.fetch,
  scheduled: (event, env) => runUpkeep(env, event.scheduledTime),
} satisfies ExportedHandler<Env>;
