// What is kept of each agent in a trace, so that a project's agents can be compared without reading their traces.
import type { Severity as PatternSeverity } from "../../../sdk/src/core/lens/reports.ts";
import type { FindingType } from "../findings/catalogue.ts";
import { byHarm } from "../findings/finding.ts";
import { findingsOf } from "../findings/fold.ts";
import { isHarmful } from "../findings/severity.ts";
import { advancesConversation } from "../lineage/relation.ts";
import { sideCallsOf } from "../lineage/side-calls.ts";
import type { TraceAnalysis } from "../summary/trace-summary.ts";
import { dollarsOf, sumKnown } from "../tokens/sums.ts";

const MAX_AGENTS = 16;

export interface Quality {
  /** The step that was assessed. */
  step: number;
  composite: number;
  patterns: [name: string, PatternSeverity][];
}

export interface AgentHealth {
  agent: string | null;
  steps: number;
  cost: number | null;
  /** The answered steps that `cost` leaves out. */
  unpriced?: number;
  /** Of the steps that report cached tokens: those, and all their input. */
  cached: [read: number, sent: number];
  /** Other than `info`, the most harmful first. */
  findings: FindingType[];
  quality?: Quality;
}

/** `assess` is asked for each agent's last step in a conversation, where its context has had most time to degrade. */
export async function healthOf(
  analysis: TraceAnalysis,
  assess: (step: number) => Promise<Quality | undefined>,
): Promise<AgentHealth[]> {
  const { summaries } = analysis;
  const findings = byHarm(findingsOf(analysis)).filter(isHarmful);
  const sideCalls = sideCallsOf(summaries);
  const agents = [...Map.groupBy(summaries.keys(), (at) => summaries[at]!.agent)];
  const health: AgentHealth[] = [];
  for (const [order, [agent, indexes]] of agents
    .sort(([, a], [, b]) => b.length - a.length)
    .slice(0, 16 * MAX_AGENTS)
    .entries()) {
    const steps = indexes.map((at) => summaries[at]!);
    const read = indexes.filter((at) => !summaries[at]!.unparsed && !sideCalls.has(at));
    const last = read.findLast((at) => advancesConversation(summaries[at])) ?? read.at(-1);
    const reporting = steps.map(({ usage }) => usage).filter(({ cacheRead }) => cacheRead !== null);
    health.push({
      agent: agent ?? null,
      steps: steps.length,
      cost: sumKnown(steps.map(dollarsOf)),
      unpriced: steps.filter((step) => step.state === "ok" && !step.cost).length || undefined,
      cached: [
        sumKnown(reporting.map((usage) => usage.cacheRead)) ?? 0,
        sumKnown(reporting.map((usage) => usage.prompt)) ?? 0,
      ],
      findings: [...new Set(findings.flatMap((finding) => (finding.agent === agent ? finding.type : [])))],
      quality: last === undefined || order >= MAX_AGENTS ? undefined : await assess(last),
    });
  }
  return health;
}
