// What the routes for alerts take and give.
import * as z from "zod";
import { ALERT_SEVERITIES, RULE_TYPES } from "../analysis/alerts/rules.ts";
import { isLoopback } from "../env.ts";
import { LIMITS } from "../limits.ts";
import { choice, decimal, integer } from "../queries/support/arguments.ts";
import { arrayOf } from "../validation.ts";

const minSeverity = choice(ALERT_SEVERITIES).default("medium");

const problemRule = z.strictObject({ type: z.enum(["new_problem", "regression"]), min_severity: minSeverity });

const rateRule = z.strictObject({
  type: z.literal("rate_jump"),
  min_severity: minSeverity,
  factor: decimal.refine((factor) => factor > 1, "must be above 1").default(3),
  min_traces: integer(1).default(5),
});

const spendFields = {
  type: z.literal("spend"),
  limit_usd: decimal.refine((limit) => limit > 0, "must be above 0"),
  period: choice(["hour", "day"]).default("day"),
  metadata_key: z
    .string()
    .min(1, "must not be empty")
    .max(LIMITS.idLength)
    .optional()
    .describe("Makes it a limit for each value of this key."),
};

const newSpendRule = z
  .strictObject({
    ...spendFields,
    metadata_value: z
      .union(
        [z.string().max(LIMITS.metadataValueLength), z.number(), z.boolean()],
        "must be a string, a number or a boolean",
      )
      .optional()
      .describe("Makes it a limit for only this value. Only a hash of it is kept."),
  })
  .refine((rule) => rule.metadata_value === undefined || rule.metadata_key !== undefined, {
    path: ["metadata_key"],
    error: "is required with metadata_value",
  });

const newRule = z.preprocess(
  // A rule that needs no settings can be given by its type alone.
  (rule) => (typeof rule === "string" ? { type: rule } : rule),
  z.discriminatedUnion("type", [problemRule, rateRule, newSpendRule], `must be one of ${RULE_TYPES.join(", ")}`),
);
export type NewRule = z.output<typeof newRule>;

function repeatsProblemRule(rules: NewRule[]): boolean {
  const types = rules.map(({ type }) => type).filter((type) => type !== "spend");
  return new Set(types).size < types.length;
}

export const newAlertSchema = z.strictObject({
  url: z.string().trim().max(2000).describe("https, or on a local service also http to localhost."),
  rules: arrayOf(newRule, LIMITS.alertRules)
    .refine((rules) => !repeatsProblemRule(rules), "may repeat only the type spend")
    .nullish()
    .describe("With none: new_problem and regression, of severity medium or worse."),
  project: z.string().nullish(),
});

const isThisMachine = (url: URL): boolean => isLoopback(url) || /^(127\.[\d.]+|.+\.localhost)$/.test(url.hostname);

/** Why a service at `origin` will not post to `given`, if it will not. The words never repeat the URL, which is a secret. */
export function faultOfWebhookUrl(given: string, origin: string): string | undefined {
  const url = URL.parse(given);
  if (!url || !["https:", "http:"].includes(url.protocol)) return "must be a whole URL that begins with https://";
  if (url.username || url.password) return "must not hold a user name or password. Check the signature instead";
  if (!isThisMachine(url)) return url.protocol === "https:" ? undefined : "must use https, unless it is on loopback";
  return isLoopback(new URL(origin)) ? undefined : "can be on loopback only if the service is too";
}

const failedDeliverySchema = z.object({
  id: z.string().describe("Its webhook-id."),
  type: z.enum(RULE_TYPES),
  problem_id: z.string().optional(),
  created_at: z.iso.datetime(),
  attempts: z.int(),
  error: z.string(),
  next_attempt_at: z.iso.datetime().nullable().describe("Null once it has been given up."),
});
export type FailedDelivery = z.output<typeof failedDeliverySchema>;

const alertSchema = z.object({
  id: z.string(),
  project: z.string(),
  url: z.string(),
  rules: z.array(z.union([problemRule, rateRule, z.object({ ...spendFields, value_hash: z.string().optional() })])),
  created_at: z.iso.datetime(),
});
export type Alert = z.output<typeof alertSchema>;

export const createdAlertSchema = alertSchema.extend({
  secret: z.string().describe("Verifies its messages, as Standard Webhooks. It is shown only here."),
});

export const alertListSchema = z.object({
  alerts: z.array(
    alertSchema.extend({
      failed_deliveries: z.array(failedDeliverySchema).describe("The latest 20 of the last 30 days, the newest first."),
    }),
  ),
});
export type AlertList = z.output<typeof alertListSchema>;

export const testedAlertSchema = z.object({ id: z.string(), delivered: z.boolean(), error: z.string().optional() });
export const removedAlertSchema = z.object({ id: z.string(), removed: z.literal(true) });
