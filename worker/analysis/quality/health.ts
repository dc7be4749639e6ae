// What is kept of each agent in a trace, so that a project's agents can be compared without reading their traces.
import type { Severity as PatternSeverity } from "../../../sdk/src/core/lens/reports.ts";
import { coverageOf, hiding } from "../coverage/coverage.ts";
import { FINDING_TYPES, type FindingType } from "../findings/catalogue.ts";
import { byHarm, type Finding } from "../findings/finding.ts";
import { graver, isHarmful, type Severity } from "../findings/severity.ts";
import { advancesConversation } from "../lineage/relation.ts";
import { sideCallsOf } from "../lineage/side-calls.ts";
import type { StepSummary } from "../summary/step-summary.ts";
import type { TraceAnalysis } from "../summary/trace-summary.ts";
import { stepsWithoutCost, stepsWithoutUsage } from "../tokens/omissions.ts";
import { cachedTokensOf, dollarsOf, sumKnown } from "../tokens/sums.ts";

// The agents with the most steps come first. Assessing one means reading a context, so fewer are assessed than kept.
const MAX_AGENTS = 256;
const MAX_ASSESSED_AGENTS = 16;

export interface Quality {
  /** The step that was assessed. */
  step: number;
  composite: number;
  patterns: [name: string, PatternSeverity][];
}

/** Stored as JSON on a trace's row, and read before that trace is analysed again. So its shape can only be added to. */
export interface AgentHealth {
  agent: string | null;
  steps: number;
  cost: number | null;
  /** The steps that `cost` leaves out, in whole or in part. */
  unpriced?: number;
  /** Those of them that the trace's tokens leave out too. */
  unreported?: number;
  /** Of the steps that report cached tokens: those, and all their input. */
  cached: [read: number, sent: number];
  /** Other than `info`, the most harmful first. */
  findings: FindingType[];
  /** That of its gravest finding. Health that release 0.1.0 stored has none. */
  severity?: Severity;
  /** Set if some type of finding could not be checked in its steps. */
  isPartlyChecked?: true;
  quality?: Quality;
}

/**
 * Among `indexes`, the last step in a conversation, where its context has had most time to degrade. If none goes on from
 * another, it is the last of any kind but a side call.
 */
export function stepToAssess(summaries: StepSummary[], indexes = [...summaries.keys()]): number | undefined {
  const sideCalls = sideCallsOf(summaries);
  const candidates = indexes.filter((index) => !summaries[index]!.unparsed && !sideCalls.has(index));
  return candidates.findLast((index) => advancesConversation(summaries[index])) ?? candidates.at(-1);
}

/** A blind spot that is at no step in particular may be any agent's. */
function partlyCheckedAgents(analysis: TraceAnalysis): Set<string | undefined> {
  const { summaries } = analysis;
  const spots = hiding(coverageOf(analysis), FINDING_TYPES);
  const indexes = spots.flatMap(({ steps }) => (steps.length > 0 ? steps : [...summaries.keys()]));
  return new Set(indexes.map((index) => summaries[index]?.agent));
}

export async function healthOf(
  analysis: TraceAnalysis,
  allFindings: Finding[],
  assess: (step: number) => Promise<Quality | undefined>,
): Promise<AgentHealth[]> {
  const { summaries } = analysis;
  const findings = byHarm(allFindings).filter(isHarmful);
  const stepsByAgent = Map.groupBy(summaries.keys(), (index) => summaries[index]!.agent);
  const busiest = [...stepsByAgent].sort(([, a], [, b]) => b.length - a.length).slice(0, MAX_AGENTS);

  const partlyChecked = partlyCheckedAgents(analysis);
  const health: AgentHealth[] = [];
  for (const [agent, indexes] of busiest) {
    const steps = indexes.map((index) => summaries[index]!);
    const assessed = health.length < MAX_ASSESSED_AGENTS ? stepToAssess(summaries, indexes) : undefined;
    const ofAgent = findings.filter((finding) => finding.agent === agent);
    health.push({
      agent: agent ?? null,
      steps: steps.length,
      cost: sumKnown(steps.map(dollarsOf)),
      unpriced: stepsWithoutCost(steps),
      unreported: stepsWithoutUsage(steps),
      cached: cachedTokensOf(steps),
      findings: [...new Set(ofAgent.map(({ type }) => type))],
      severity: ofAgent.length > 0 ? ofAgent.map(({ severity }) => severity).reduce(graver) : undefined,
      isPartlyChecked: partlyChecked.has(agent) || undefined,
      quality: assessed === undefined ? undefined : await assess(assessed),
    });
  }
  return health;
}
