import type { Command } from "commander";
import type { Alert, AlertList, FailedDelivery } from "../../worker/auth/alert-schemas.ts";
import { Api, route } from "../api/client.ts";
import { listManaged } from "../api/listing.ts";
import { bold, indented, type Lines, table } from "../output/layout.ts";
import { note, present } from "../output/present.ts";
import { time } from "../output/values.ts";
import { UsageError } from "../terminal.ts";
import { filled, listed, positive, queryCommand, type QueryOptions } from "./options.ts";

interface AddOptions extends QueryOptions {
  on?: string[];
  severity?: string;
  factor?: string;
  minTraces?: number;
  spend?: string;
  per?: string;
  for?: string;
}

function spendRule({ spend, per, for: scope }: AddOptions): object {
  if (spend === undefined) throw new UsageError("Give the limit with --spend, as in --spend 50.");
  const [, key, value] = /^([^=]*)(?:=(.*))?$/s.exec(scope ?? "") ?? [];
  return { type: "spend", limit_usd: spend, period: per, metadata_key: scope && key, metadata_value: value };
}

/** The service checks the types and the values. */
function rulesOf(options: AddOptions): object[] {
  const { on, severity, factor, minTraces } = options;
  const watchesSpend = on?.includes("spend") || (options.spend ?? options.per ?? options.for) !== undefined;
  const usualTypes = watchesSpend ? [] : ["new_problem", "regression"];
  const types = [...new Set(on ?? usualTypes)].filter((type) => type !== "spend");
  if ((factor ?? minTraces) !== undefined && !types.includes("rate_jump"))
    throw new UsageError("--factor and --min-traces are for --on rate_jump.");
  if (severity !== undefined && types.length === 0)
    throw new UsageError("--severity is for rules about problems. Name them with --on.");
  const ofProblems = types.map((type) => ({
    type,
    min_severity: severity,
    ...(type === "rate_jump" && { factor, min_traces: minTraces }),
  }));
  return watchesSpend ? [...ofProblems, spendRule(options)] : ofProblems;
}

function describeRule(rule: Alert["rules"][number]): string {
  if (rule.type === "spend") {
    const scope = rule.metadata_key && ` for ${rule.value_hash ? "one" : "each"} ${rule.metadata_key}`;
    return `spend over $${rule.limit_usd} ${rule.period === "hour" ? "an hour" : "a day"}${scope ?? ""}`;
  }
  const jump = rule.type === "rate_jump" ? ` of ${rule.factor} times, in ${rule.min_traces} traces or more` : "";
  return `${rule.type}${jump}, ${rule.min_severity}${rule.min_severity === "high" ? "" : " or worse"}`;
}

const renderFailures = (failures: FailedDelivery[]): string[] =>
  table(failures, [
    { title: "failed delivery", cell: (each) => each.type },
    { title: "from", cell: (each) => time(each.created_at) },
    { title: "attempts", cell: (each) => String(each.attempts) },
    { title: "next", cell: ({ next_attempt_at: next }) => (next === null ? "given up" : time(next)) },
    { title: "why", cell: (each) => each.error },
  ]);

/** A URL's path is often its secret, and a terminal is often shared, so only --json has it. */
const renderAlert = (alert: AlertList["alerts"][number]): Lines => [
  `${bold(alert.id)} in ${alert.project}, to ${new URL(alert.url).host}`,
  indented(alert.rules.map(describeRule)),
  alert.failed_deliveries.length > 0 && indented(renderFailures(alert.failed_deliveries)),
];

/** A URL or a secret that is given in place of the id would go into the service's request log. */
function alertId(text: string): string {
  if (/^(whsec_|https?:)/i.test(text.trim()))
    throw new UsageError("Give the alert's id. `ctxtrail alerts` lists them.");
  return text;
}

export function addAlerts(program: Command): void {
  const alerts = program.command("alerts").description("list, add, test and remove alerts by webhook");

  queryCommand(alerts, "list", "list the alerts, and their failed deliveries", true).action(
    async (options: QueryOptions) => {
      const reply = await listManaged<AlertList>(options, "/alerts");
      present(options, reply, (shown) => shown.alerts.map(renderAlert));
      if (reply.alerts.length === 0) note("There are no alerts yet. `ctxtrail alerts add URL` makes one.");
    },
  );

  queryCommand(alerts, "add", "add an alert, and print its signing secret once")
    .argument("<webhook>", "the https URL to post to, such as a Slack incoming webhook", filled)
    .option("--on <rules>", "any of new_problem, regression and rate_jump (default: the first two)", listed)
    .option("--severity <least>", "of a problem: high, medium or low (default: medium)")
    .option("--factor <times>", "how many times its usual rate is a jump (default: 3)")
    .option("--min-traces <count>", "the fewest traces that make a jump (default: 5)", positive)
    .option("--spend <dollars>", "tell of spend over this limit; without --on, of nothing else")
    .option("--per <period>", "the limit's UTC hour or day (default: day)")
    .option("--for <key[=value]>", "make it a limit for each value of a metadata key, or for one", filled)
    .action(async (url: string, options: AddOptions) => {
      const body = { url, rules: rulesOf(options) };
      const made = await new Api(options).json<Alert & { secret: string }>("/alerts", { method: "POST", body });
      present(options, made, ({ secret }) => secret);
      note(`That is the signing secret of ${made.id}, in the project ${made.project}. It is not shown again.`);
      note(`\`ctxtrail alerts test ${made.id}\` sends a message.`);
    });

  queryCommand(alerts, "test", "send a test message; exits with 1 if it does not arrive")
    .argument("<id>", "from the list", filled)
    .action(async (id: string, options: QueryOptions) => {
      const path = route`/alerts/${alertId(id)}/test`;
      const tested = await new Api(options).json<{ delivered: boolean; error?: string }>(path, { method: "POST" });
      if (!tested.delivered) process.exitCode = 1;
      present(options, tested, ({ error }) => (error ? `Not delivered. ${error}` : "Delivered."));
    });

  queryCommand(alerts, "remove", "remove an alert, and drop its messages that have not arrived")
    .argument("<id>", "from the list", filled)
    .action(async (id: string, options: QueryOptions) => {
      const removed = await new Api(options).json<{ id: string }>(route`/alerts/${alertId(id)}`, { method: "DELETE" });
      present(options, removed, (shown) => `Removed ${shown.id}.`);
    });
}
