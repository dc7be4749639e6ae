// The body of an alert's webhook: `text` for a person, as Slack shows it, and `data` for a program. It has our own words,
// figures, and the names that the role read-redacted may see. It never has captured text, such as a tool's name.
import { projectPath } from "../../links.ts";
import { plural } from "../../numbers.ts";
import { clip } from "../../text.ts";
import { isoTime } from "../../time.ts";
import { type Cause, traitsOf } from "../findings/catalogue.ts";
import type { Severity } from "../findings/severity.ts";
import { type ProblemRule, type Rate, SPEND_PERIODS, type SpendRule } from "./rules.ts";

/** The alert that a message is from. */
export interface Sender {
  id: string;
  project: string;
  origin: string;
}

/** A problem as the recent steps show it. */
export interface RecentProblem {
  id: string;
  cause: Cause;
  severity: Severity;
  agent: string | null;
  /** The release of its latest step. */
  version: string | null;
  traces: number;
  lastAt: number;
}

export type Happening =
  | { type: ProblemRule["type"]; problem: RecentProblem }
  | { type: "rate_jump"; problem: RecentProblem; recent: Rate; before: Rate }
  | { type: "spend"; rule: SpendRule; since: number; dollars: number; valueHash?: string }
  | { type: "test" };

interface Content {
  lines: string[];
  /** Of the viewer's page, after the project's own path. */
  path: string;
  data?: object;
}

const NAME_LENGTH = 80;

/**
 * A name that a sender of traces chose, as Slack's inline code. Only harmless characters are kept, so it cannot end the code,
 * begin a line, or hold a mention such as <!channel> or @here, or a URL. `data` has the name as it is.
 */
const code = (name: string): string => `\`${clip(name, NAME_LENGTH).replaceAll(/[^\p{L}\p{M}\p{N} _.+/…-]/gu, "·")}\``;

const percent = ({ affected, total }: Rate): string => `${Number(((100 * affected) / total).toFixed(1))}%`;

const roundDollars = (amount: number): number => Number(amount.toFixed(6));
const usd = (amount: number): string => `$${amount >= 1 ? amount.toFixed(2) : Number(amount.toPrecision(3))}`;

const HEADINGS = {
  new_problem: "New problem",
  regression: "A resolved problem is back",
  rate_jump: "A problem has jumped",
};

function aboutProblem(happening: Extract<Happening, { problem: RecentProblem }>, project: string): Content {
  const { id, cause, severity, agent, version, traces } = happening.problem;
  const { type, title } = traitsOf(cause);
  const jump = happening.type === "rate_jump" ? happening : undefined;
  const details = [
    `${code(type)}, severity ${severity}`,
    agent !== null && `agent ${code(agent)}`,
    version !== null && `release ${code(version)}`,
    `${plural(traces, "trace")} in the last hour`,
    jump && `${percent(jump.recent)} of the agent's traces, up from ${percent(jump.before)} in the day before`,
  ];
  return {
    lines: [`${HEADINGS[happening.type]} in ${code(project)}: ${title}.`, `${details.filter(Boolean).join(", ")}.`],
    path: `/problems/${id}`,
    data: {
      problem_id: id,
      title,
      finding_type: type,
      cause,
      severity,
      agent_name: agent,
      version,
      traces,
      share: jump && jump.recent.affected / jump.recent.total,
      share_before: jump && jump.before.affected / jump.before.total,
    },
  };
}

function aboutSpend(happening: Extract<Happening, { type: "spend" }>, project: string): Content {
  const { rule, since, dollars, valueHash } = happening;
  const { metadata_key: key, limit_usd: limit, period } = rule;
  const spender = key === undefined ? "The project" : `One value of ${code(key)}`;
  const start = isoTime(since).slice(0, 16).replace("T", " ");
  const query = new URLSearchParams({
    group_by: key === undefined ? "agent" : `metadata.${key}`,
    sort_by: "cost",
    since: isoTime(since),
    until: isoTime(since + SPEND_PERIODS[period] - 1),
  });
  return {
    lines: [
      `Spend is over its limit in ${code(project)}.`,
      `${spender} has cost ${usd(dollars)} in the ${period} from ${start} UTC. The limit is ${usd(limit)}.`,
    ],
    path: `/stats?${query.toString()}`,
    data: {
      cost_usd: roundDollars(dollars),
      limit_usd: limit,
      period,
      since: isoTime(since),
      metadata_key: key,
      value_hash: valueHash,
    },
  };
}

function contentOf(happening: Happening, project: string): Content {
  if (happening.type === "test")
    return { lines: [`This is a test of a ctxtrail alert in ${code(project)}.`], path: "" };
  return happening.type === "spend" ? aboutSpend(happening, project) : aboutProblem(happening, project);
}

/** As JSON. `type`, `timestamp` and `data` are the fields that Standard Webhooks recommends. */
export function messageOf({ id, project, origin }: Sender, happening: Happening, now: number): string {
  const { lines, path, data } = contentOf(happening, project);
  const url = origin + projectPath(project) + path;
  return JSON.stringify({
    type: happening.type,
    timestamp: isoTime(now),
    text: [...lines, url].join("\n"),
    data: { alert_id: id, project, url, ...data },
  });
}
