import * as z from "zod";
import { PATTERN_NAMES } from "../../../sdk/src/core/lens/reports.ts";
import { FINDING_TYPES } from "../../analysis/findings/catalogue.ts";
import type { AgentHealth } from "../../analysis/quality/health.ts";
import { sumKnown } from "../../analysis/tokens/sums.ts";
import { ServiceError } from "../../errors.ts";
import { analyseWaiting } from "../../jobs/analysis-backlog.ts";
import { listTraces, relist } from "../../store/listing.ts";
import { agentHealthOf } from "../../store/traces.ts";
import { formatNumber } from "../../text.ts";
import { isoTime } from "../../time.ts";
import { choice, pageArguments, time } from "../support/arguments.ts";
import { defineQuery } from "../support/define-query.ts";
import { LIST_START, Locator } from "../support/locate.ts";
import { amount, count, dollars, own, resultFields, resultHead } from "../support/results.ts";
import { rounded } from "./locate-lens.ts";
import { argument, field, phrase, withNextStep } from "../../phrase.ts";

const MAX_TRACES = 5000;
const WORST_TRACES = 3;
const RANKINGS = ["overall", "quality", "findings", "cache", "cost"] as const;

const agentSchema = z.object({
  agent_name: own.nullable(),
  traces: count,
  steps: count,
  first_active_at: own,
  last_active_at: own,
  quality: amount.describe("The mean composite of each trace's last step."),
  traces_with_findings: count,
  findings: z.array(z.object({ type: z.enum(FINDING_TYPES), traces: count })),
  patterns: z.array(z.object({ name: z.enum(PATTERN_NAMES), traces: count })).describe("At warning or worse."),
  cache_hit_rate: amount,
  cost_usd: amount,
  steps_without_cost: count.optional(),
  worst_traces: z.array(
    z.object({
      trace_id: own,
      quality: amount,
      step_index: count.optional(),
      findings: z.array(z.enum(FINDING_TYPES)),
    }),
  ),
});
type Agent = z.output<typeof agentSchema>;
type Run = AgentHealth & { id: string; startedAt: number; at: number };

/** Higher is worse. What is unknown comes last. */
const BADNESS: Record<(typeof RANKINGS)[number], (agent: Agent) => number> = {
  overall: (agent) => BADNESS.findings(agent) + 1 - (agent.quality ?? 1),
  quality: ({ quality }) => -(quality ?? 2),
  findings: (agent) => agent.traces_with_findings / agent.traces,
  cache: ({ cache_hit_rate: rate }) => -(rate ?? 2),
  cost: ({ cost_usd: cost }) => cost ?? -1,
};

function tally<Name extends string>(
  names: readonly Name[],
  runs: Run[],
  has: (run: Run, name: Name) => boolean,
): [Name, number][] {
  return names
    .map((name): [Name, number] => [name, runs.filter((run) => has(run, name)).length])
    .filter(([, traces]) => traces > 0)
    .sort(([, a], [, b]) => b - a);
}

const isDegraded = ({ quality }: Run, name?: string): boolean =>
  quality?.patterns.some(([each, severity]) => severity !== "watch" && each === (name ?? each)) ?? false;

/** `runs` are newest first. */
function describeAgent(runs: Run[]): Agent {
  const qualities = runs.flatMap(({ quality }) => quality?.composite ?? []);
  const [read, sent] = [0, 1].map((side) => sumKnown(runs.map(({ cached }) => cached[side])));
  const harm = (run: Run): number =>
    Math.sign(run.findings.length) + Number(isDegraded(run)) + 1 - (run.quality?.composite ?? 1);
  return {
    agent_name: runs[0]!.agent,
    traces: runs.length,
    steps: sumKnown(runs.map(({ steps }) => steps))!,
    first_active_at: isoTime(Math.min(...runs.map(({ startedAt }) => startedAt))),
    last_active_at: isoTime(runs[0]!.at),
    quality: qualities.length > 0 ? rounded(sumKnown(qualities)! / qualities.length) : null,
    traces_with_findings: runs.filter(({ findings }) => findings.length > 0).length,
    findings: tally(FINDING_TYPES, runs, (run, type) => run.findings.includes(type)).map(([type, traces]) => ({
      type,
      traces,
    })),
    patterns: tally(PATTERN_NAMES, runs, isDegraded).map(([name, traces]) => ({ name, traces })),
    cache_hit_rate: sent ? rounded(read! / sent) : null,
    cost_usd: dollars(sumKnown(runs.map(({ cost }) => cost))),
    steps_without_cost: sumKnown(runs.map(({ unpriced }) => unpriced)) ?? undefined,
    worst_traces: runs
      .toSorted((a, b) => harm(b) - harm(a))
      .slice(0, WORST_TRACES)
      .map(({ id, quality, findings }) => ({
        trace_id: id,
        quality: quality?.composite ?? null,
        step_index: quality?.step,
        findings,
      })),
  };
}

export const getFleetHealthQuery = defineQuery({
  name: "get_fleet_health",
  title: "Get fleet health",
  description: [
    "Which agents are doing worst? Ranks them by findings and context quality, with cache hit rate, cost and worst traces.",
  ],
  route: "/agents",
  command: "agents",
  pagedLists: ["agents"],
  input: z.object({
    since: time(false).optional().describe("Of last activity: an ISO date or time."),
    until: time(true).optional(),
    rank_by: choice(RANKINGS).optional(),
    ...pageArguments,
  }),
  output: z.object({
    ...resultFields,
    trace_count: count,
    agents: z.array(agentSchema).describe("The worst first."),
    next_cursor: own.nullable(),
  }),

  redacted: (args) => args,

  async run(context, args) {
    const { store, budget } = context;
    const { since = 0, until, rank_by: ranking = "overall" } = args;
    if (until !== undefined && since > until)
      throw new ServiceError(
        "invalid_argument",
        phrase`${argument("since")} is after ${argument("until")}. Swap them.`,
      );
    const pager = new Locator(context, args).pager("get_fleet_health", since, until, ranking);
    const isComplete = await analyseWaiting(store, budget);
    await relist(store);
    const traces = await listTraces(
      store,
      { labels: [], since, after: until === undefined ? LIST_START : [until + 1, 0] },
      MAX_TRACES,
    );
    const runs = traces.flatMap((trace) => {
      const { trace_id: id, first_step_at: first, active_at: at } = trace;
      return agentHealthOf(trace).map((each): Run => ({ ...each, id, startedAt: first ?? at, at }));
    });
    const agents = [...Map.groupBy(runs, ({ agent }) => agent?.toLowerCase()).values()].map(describeAgent);
    const notes = [
      traces.length === 0 && "No trace was active in this period.",
      runs.some(({ unpriced }) => unpriced) &&
        withNextStep(
          "Costs leave out the steps that have no usage or no known price.",
          phrase`${field("steps_without_cost")} counts them.`,
        ),
      traces.length === MAX_TRACES &&
        withNextStep(
          `This covers the newest ${formatNumber(MAX_TRACES)} traces, back to ${isoTime(traces.at(-1)!.active_at)}.`,
          phrase`Give ${argument("until")} for earlier ones.`,
        ),
    ];
    return {
      ...pager.frame({ ...resultHead({ pending: !isComplete }, notes), trace_count: traces.length, agents: [] }),
      agents: await pager.list(
        agents.sort((a, b) => BADNESS[ranking](b) - BADNESS[ranking](a)),
        (agent) => [
          () => agent,
          () => ({ ...agent, findings: [], patterns: [], worst_traces: agent.worst_traces.slice(0, 1) }),
        ],
        ({ agent_name }) => agent_name ?? "",
      ),
      next_cursor: pager.cursor,
    };
  },
});
