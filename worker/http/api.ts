// The routes under /v1, and what every request to them passes first.
import { Hono } from "hono";
import { authenticate } from "../auth/authenticate.ts";
import { ServiceError } from "../errors.ts";
import { quote } from "../text.ts";
import { limitRate } from "./rate-limit.ts";
import { MANAGING } from "./routes/managing.ts";
import { READING } from "./routes/reading.ts";
import { type Api, mount } from "./routes/route.ts";
import { SENDING } from "./routes/sending.ts";
import { argument, phrase, withNextStep } from "../phrase.ts";

export const API_ROUTES = { Sending: SENDING, Reading: READING, Managing: MANAGING };

export const api = new Hono<Api>();

api.use(async (c, next) => {
  const caller = await authenticate(c.req.raw, c.env);
  await limitRate(c.req.method === "POST" ? c.env.INGEST_RATE : c.env.READ_RATE, caller.id);
  const unknown = Object.keys(c.req.query()).find((name) => name !== "project" && name !== "erase");
  // A misspelt project must not delete in another.
  if (c.req.method === "DELETE" && unknown !== undefined)
    throw new ServiceError(
      "invalid_argument",
      withNextStep(`${quote(unknown)} is not a parameter here.`, phrase`Use ${argument("project")} to name a project.`),
    );
  c.set("caller", caller);
  await next();
});

mount(api, Object.values(API_ROUTES).flat());
