// Making, listing, testing and removing alerts. All of it is for admins, since a webhook's URL lets anyone post there.
import { randomBytes } from "node:crypto";
import type * as z from "zod";
import { messageOf } from "../analysis/alerts/message.ts";
import { type Rule, valueHashOf } from "../analysis/alerts/rules.ts";
import type { Env } from "../env.ts";
import { ServiceError } from "../errors.ts";
import { postWebhook } from "../jobs/alerts/webhook.ts";
import { LIMITS } from "../limits.ts";
import { phrase, route, withNextStep } from "../phrase.ts";
import { demand } from "../roles.ts";
import { type FailedMessage, failedMessages } from "../store/alert-events.ts";
import { type AlertRow, alertsOf, deleteAlert, insertAlert, rulesOf } from "../store/alerts.ts";
import { termOf } from "../store/labels.ts";
import { openDirectory } from "../store/open.ts";
import { isoTime } from "../time.ts";
import { validate } from "../validation.ts";
import {
  type Alert,
  type AlertList,
  type FailedDelivery,
  faultOfWebhookUrl,
  newAlertSchema,
  type NewRule,
  type removedAlertSchema,
  type testedAlertSchema,
} from "./alert-schemas.ts";
import { projectFor } from "./authenticate.ts";
import { managedProject, newId } from "./credentials.ts";
import type { Caller } from "./identity.ts";

const DEFAULT_RULES: Rule[] = [
  { type: "new_problem", min_severity: "medium" },
  { type: "regression", min_severity: "medium" },
];

/** A metadata value is captured text, so a rule keeps only its hash. */
function storedRule(rule: NewRule, secret: string): Rule {
  if (rule.type !== "spend") return rule;
  const { metadata_value: value, ...rest } = rule;
  if (value === undefined) return rest;
  return { ...rest, value_hash: valueHashOf(secret, termOf({ kind: "metadata", key: "", value })) };
}

const describeAlert = (alert: AlertRow): Alert => ({
  id: alert.id,
  project: alert.project,
  url: alert.url,
  rules: rulesOf(alert),
  created_at: isoTime(alert.created_at),
});

const describeFailure = (message: FailedMessage): FailedDelivery => ({
  id: message.id,
  type: message.type,
  problem_id: message.problem ?? undefined,
  created_at: isoTime(message.created_at),
  attempts: message.attempts,
  error: message.error,
  next_attempt_at: message.status === "pending" ? isoTime(message.due_at) : null,
});

/** `origin` is the address at which the service was asked. */
export async function createAlert(
  env: Env,
  caller: Caller,
  origin: string,
  body: unknown,
): Promise<Alert & { secret: string }> {
  demand(caller.role, "manage a project");
  const { url, rules, project } = validate(newAlertSchema, body, "invalid_argument", "The body");
  const fault = faultOfWebhookUrl(url, origin);
  if (fault) throw new ServiceError("invalid_argument", `The webhook's url ${fault}.`);
  const secret = `whsec_${randomBytes(32).toString("base64")}`;
  const alert: AlertRow = {
    id: newId("alert"),
    project: (await projectFor(env, caller, project ?? caller.project.name)).name,
    url: new URL(url).href,
    secret,
    rules: JSON.stringify(rules?.length ? rules.map((rule) => storedRule(rule, secret)) : DEFAULT_RULES),
    origin,
    created_at: Date.now(),
  };
  const isInserted = await insertAlert(openDirectory(env), alert);
  if (!isInserted) throw new ServiceError("conflict", `A project can have ${LIMITS.alerts} alerts. Remove one first.`);
  return { ...describeAlert(alert), secret };
}

export async function listAlerts(env: Env, caller: Caller): Promise<AlertList> {
  const directory = openDirectory(env);
  const alerts = await alertsOf(directory, managedProject(caller));
  if (alerts.length === 0) return { alerts: [] };
  const failed = await failedMessages(
    directory,
    alerts.map(({ id }) => id),
    Date.now(),
  );
  const failedByAlert = Map.groupBy(failed, ({ alert }) => alert);
  return {
    alerts: alerts.map((alert) => ({
      ...describeAlert(alert),
      failed_deliveries: (failedByAlert.get(alert.id) ?? []).map(describeFailure),
    })),
  };
}

async function managedAlert(env: Env, caller: Caller, id: string): Promise<AlertRow> {
  const alerts = await alertsOf(openDirectory(env), managedProject(caller));
  const alert = alerts.find((each) => each.id === id.trim());
  if (alert) return alert;
  // The id is not repeated, since someone may have given the URL or the secret in its place.
  throw new ServiceError("not_found", withNextStep("No alert has that id.", phrase`${route("/alerts")} lists them.`));
}

/** Makes one attempt, and waits for it. Nothing is recorded. */
export async function testAlert(env: Env, caller: Caller, id: string): Promise<z.output<typeof testedAlertSchema>> {
  const alert = await managedAlert(env, caller, id);
  const error = await postWebhook(alert, newId("msg"), messageOf(alert, { type: "test" }, Date.now()));
  return { id: alert.id, delivered: error === undefined, error };
}

export async function removeAlert(env: Env, caller: Caller, id: string): Promise<z.output<typeof removedAlertSchema>> {
  const alert = await managedAlert(env, caller, id);
  await deleteAlert(openDirectory(env), alert);
  return { id: alert.id, removed: true };
}
