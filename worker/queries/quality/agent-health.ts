// One agent's health over its traces, and the orders in which agents can be ranked.
import * as z from "zod";
import { PATTERN_NAMES } from "../../../sdk/src/core/lens/reports.ts";
import { FINDING_TYPES } from "../../analysis/findings/catalogue.ts";
import { SEVERITIES, type Severity } from "../../analysis/findings/severity.ts";
import type { AgentHealth } from "../../analysis/quality/health.ts";
import { sumKnown } from "../../analysis/tokens/sums.ts";
import type { ListedTrace } from "../../store/list-filter.ts";
import { agentHealthOf } from "../../store/traces.ts";
import { isoTime } from "../../time.ts";
import type { Renderings } from "../paging/renderings.ts";
import { amount, count, dollars, rounded, serviceText } from "../support/results.ts";

const WORST_TRACES = 3;
export const RANKINGS = ["overall", "quality", "findings", "cache", "cost"] as const;

export const agentSchema = z.object({
  agent_name: serviceText.nullable(),
  traces: count,
  steps: count,
  first_active_at: serviceText,
  last_active_at: serviceText,
  quality: amount.describe("The mean composite of each trace's last step."),
  traces_with_findings: count,
  traces_partly_checked: count.optional(),
  findings: z.array(z.object({ type: z.enum(FINDING_TYPES), traces: count })),
  patterns: z.array(z.object({ name: z.enum(PATTERN_NAMES), traces: count })).describe("At warning or worse."),
  cache_hit_rate: amount,
  cost_usd: amount,
  steps_without_cost: count.optional(),
  worst_traces: z.array(
    z.object({
      trace_id: serviceText,
      quality: amount,
      step_index: count.optional(),
      findings: z.array(z.enum(FINDING_TYPES)),
      severity: z.enum(SEVERITIES).optional(),
    }),
  ),
});
type Agent = z.output<typeof agentSchema>;

/** What one agent did in one trace. */
type Run = AgentHealth & { traceId: string; startedAt: number; activeAt: number };

/** Above any score or rate, so that an agent for which it is unknown ranks as the least bad. */
const UNKNOWN_SHARE = 2;

/** How much a run's gravest finding weighs. */
const FINDING_WEIGHTS: Record<Severity, number> = { high: 1, medium: 0.5, low: 0.1, info: 0 };

function harmOf({ findings, severity }: Run): number {
  if (findings.length === 0) return 0;
  return FINDING_WEIGHTS[severity ?? "medium"];
}

/** An agent, and the mean harm of its runs. */
interface Ranked {
  agent: Agent;
  harm: number;
}

/** Higher is worse. What is unknown comes last. */
const BADNESS: Record<(typeof RANKINGS)[number], (ranked: Ranked) => number> = {
  overall: ({ harm }) => harm,
  quality: ({ agent }) => -(agent.quality ?? UNKNOWN_SHARE),
  findings: ({ agent }) => agent.traces_with_findings / agent.traces,
  cache: ({ agent }) => -(agent.cache_hit_rate ?? UNKNOWN_SHARE),
  cost: ({ agent }) => agent.cost_usd ?? -1,
};

/** Runs are ranked as agents are: by their findings, and among equals by their quality. */
const worstRunFirst = (a: Run, b: Run): number =>
  harmOf(b) - harmOf(a) || (a.quality?.composite ?? 1) - (b.quality?.composite ?? 1);

/** In how many runs each name occurs, the most frequent first. */
function tally<Name extends string>(
  names: readonly Name[],
  runs: Run[],
  has: (run: Run, name: Name) => boolean,
): { name: Name; traces: number }[] {
  return names
    .map((name) => ({ name, traces: runs.filter((run) => has(run, name)).length }))
    .filter(({ traces }) => traces > 0)
    .sort((a, b) => b.traces - a.traces);
}

/** Whether a pattern is at warning or worse. */
const isDegraded = ({ quality }: Run, name: string): boolean =>
  quality?.patterns.some(([each, severity]) => each === name && severity !== "watch") ?? false;

/** `runs` are newest first. */
function describeAgent(runs: Run[]): Agent {
  const qualities = runs.flatMap(({ quality }) => quality?.composite ?? []);
  const read = sumKnown(runs.map(({ cached: [tokensRead] }) => tokensRead));
  const sent = sumKnown(runs.map(({ cached: [, tokensSent] }) => tokensSent));
  return {
    agent_name: runs[0]!.agent,
    traces: runs.length,
    steps: sumKnown(runs.map(({ steps }) => steps))!,
    traces_partly_checked: runs.filter(({ isPartlyChecked }) => isPartlyChecked).length || undefined,
    first_active_at: isoTime(Math.min(...runs.map(({ startedAt }) => startedAt))),
    last_active_at: isoTime(runs[0]!.activeAt),
    quality: qualities.length > 0 ? rounded(sumKnown(qualities)! / qualities.length) : null,
    traces_with_findings: runs.filter(({ findings }) => findings.length > 0).length,
    findings: tally(FINDING_TYPES, runs, (run, type) => run.findings.includes(type)).map(({ name: type, traces }) => ({
      type,
      traces,
    })),
    patterns: tally(PATTERN_NAMES, runs, isDegraded),
    cache_hit_rate: sent ? rounded(read! / sent) : null,
    cost_usd: dollars(sumKnown(runs.map(({ cost }) => cost))),
    steps_without_cost: sumKnown(runs.map(({ unpriced }) => unpriced)) ?? undefined,
    worst_traces: runs
      .toSorted(worstRunFirst)
      .slice(0, WORST_TRACES)
      .map(({ traceId, quality, findings, severity }) => ({
        trace_id: traceId,
        quality: quality?.composite ?? null,
        step_index: quality?.step,
        findings,
        severity,
      })),
  };
}

/** The agents of `traces`, the worst first. `traces` are newest first. */
export function rankAgents(traces: ListedTrace[], ranking: (typeof RANKINGS)[number]): Agent[] {
  const runs = traces.flatMap((trace) => {
    const { trace_id: traceId, active_at: activeAt } = trace;
    const startedAt = trace.first_step_at ?? activeAt;
    return agentHealthOf(trace).map((health): Run => ({ ...health, traceId, startedAt, activeAt }));
  });
  const byAgent = Map.groupBy(runs, ({ agent }) => agent?.toLowerCase());
  const ranked = [...byAgent.values()].map((ofAgent): Ranked => ({
    agent: describeAgent(ofAgent),
    harm: sumKnown(ofAgent.map(harmOf))! / ofAgent.length,
  }));
  const compare = (by: typeof ranking, a: Ranked, b: Ranked): number => BADNESS[by](b) - BADNESS[by](a);
  return ranked.toSorted((a, b) => compare(ranking, a, b) || compare("quality", a, b)).map(({ agent }) => agent);
}

export const agentRenderings = (agent: Agent): Renderings<Agent> => [
  () => agent,
  () => ({ ...agent, findings: [], patterns: [], worst_traces: agent.worst_traces.slice(0, 1) }),
];
