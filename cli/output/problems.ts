// A project's problems: the list, and one in detail.
import { atLeast, money, percent, plural, whole } from "../../worker/numbers.ts";
import { inert } from "../terminal.ts";
import { bar, bold, dim, facts, hanging, indented, type Lines, paint } from "./layout.ts";
import type { Shown } from "./present.ts";
import { bySeverity, time } from "./values.ts";

type Problems = Shown<"list_problems">;
type Problem = Problems["problems"][number];

const DAY_MS = 86_400_000;
const HEIGHTS = "▁▂▃▄▅▆▇█";

/** A character for each day. Only a day with no trace is a dot. */
function sparkline(trend: number[]): string {
  const most = Math.max(...trend);
  return trend
    .map((traces) => (traces === 0 ? "·" : HEIGHTS[Math.ceil((HEIGHTS.length * traces) / most) - 1]))
    .join("");
}

function headline({ severity, title, status }: Problem): string {
  const mark = status === "open" ? "" : ` ${paint(status === "regressed" ? "red" : "dim", `(${status})`)}`;
  return `${bySeverity(severity)} ${bold(title)}${mark}`;
}

const subject = (problem: Problem): string =>
  facts(
    problem.problem_id,
    problem.type,
    problem.agent_name !== null && `agent ${problem.agent_name}`,
    problem.tool && `tool ${inert(problem.tool)}`,
    problem.tag && `tag ${problem.tag}`,
    problem.place && inert(problem.place),
  );

const reach = ({ traces, share }: Problem): string => `${plural(traces, "trace")} (${percent(share)} of the agent's)`;

function waste({ wasted_tokens: tokens, wasted_cost_usd: cost }: Problem): string | undefined {
  if (!tokens) return undefined;
  return `~${whole(tokens)} tokens wasted${cost === undefined ? "" : ` (${money(cost)})`}`;
}

const spending = ({ affected_cost_usd: cost, steps_without_cost: unpriced }: Problem): string | undefined =>
  cost === undefined ? undefined : `${atLeast(money(cost), unpriced)} spent in them`;

const span = ({ first_seen: first, first_version: version, last_seen: last }: Problem): string =>
  facts(`first ${time(first)}${version === null ? "" : `, in release ${version}`}`, `last ${time(last)}`);

const hasTrend = (trend: number[] | undefined): trend is number[] => trend !== undefined && trend.length > 1;

export function renderProblems({ problems, problem_count: count, trend_from: from }: Problems, next: string[]): Lines {
  if (count === 0) return [];
  const trends = problems.some(({ trend }) => hasTrend(trend)) ? ` A trend has a mark for each day from ${from}.` : "";
  return [
    `${plural(count, "problem")}, the worst first.${dim(trends)}`,
    problems.map((problem) => [
      "",
      hanging("", headline(problem)),
      hanging("  ", subject(problem)),
      hanging(
        "  ",
        facts(reach(problem), hasTrend(problem.trend) && sparkline(problem.trend), spending(problem), waste(problem)),
      ),
      hanging("  ", dim(span(problem))),
    ]),
    ["", dim("Next"), indented(next)],
  ];
}

/** A line for each day, from the day before the first that has a trace. */
function trendLines(trend: number[], from: string): string[] {
  const most = Math.max(...trend);
  const firstShown = Math.max(0, trend.findIndex((traces) => traces > 0) - 1);
  const lines = trend.map((traces, day) => {
    const date = new Date(Date.parse(from) + day * DAY_MS).toISOString().slice(0, "YYYY-MM-DD".length);
    return `${date}  ${whole(traces).padStart(whole(most).length)}  ${bar(traces / most)}`.trimEnd();
  });
  return lines.slice(firstShown);
}

export function renderProblem({ problems: [problem], trend_from: from }: Problems, next: string[]): Lines {
  if (!problem) return [];
  const { trend, remedy, example, more_examples: more = [] } = problem;
  const examples = (example ? [example, ...more] : []).map((each) => facts(each.trace_id, `step ${each.step_index}`));
  return [
    hanging("", headline(problem)),
    hanging("  ", subject(problem)),
    hanging("  ", facts(reach(problem), spending(problem), waste(problem))),
    hanging("  ", span(problem)),
    remedy && hanging(`  ${dim("fix")}  `, remedy),
    hasTrend(trend) && from && ["", dim("Traces a day (UTC)"), indented(trendLines(trend, from))],
    examples.length > 0 && ["", dim("Examples"), indented(examples)],
    ["", dim("Next"), indented(next)],
  ];
}
