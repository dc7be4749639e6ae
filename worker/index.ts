import type { Env } from "./env.ts";
import { app } from "./http/app.ts";
import { runChores } from "./queries/chores.ts";

export default {
  fetch: app.fetch,
  scheduled: (_event, env) => runChores(env),
} satisfies ExportedHandler<Env>;
