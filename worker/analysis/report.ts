// Folds the steps' summaries into what is true of the whole trace.
import { causeKey, graver, type Observation } from "./findings.ts";
import { outputTokens, type Price } from "./pricing.ts";
import type { StepSummary } from "./summary.ts";

/** One cause, with the evidence of its first sighting. */
export interface Finding extends Observation {
  agent: string | undefined;
  count: number;
  /** The steps that show it, in order. */
  steps: number[];
}

export interface TraceReport {
  hasAnomalies: boolean;
  /** Null if no step reported usage, or had a price. */
  totalTokens: number | null;
  totalCost: number | null;
}

/**
 * Steps that nothing goes on from, while a later step goes on from their parent: side calls that took part of the
 * history along. The conversation itself lost nothing there.
 */
function detours(summaries: StepSummary[]): Set<number> {
  const lastChild = new Map<number, number>();
  summaries.forEach(({ parent, relation }, index) => {
    if (parent !== undefined && relation !== "sibling") lastChild.set(parent, index);
  });
  const isDetour = (index: number): boolean => {
    const next = lastChild.get(summaries[index]!.parent ?? -1) ?? index;
    return !lastChild.has(index) && next > index && summaries[next]!.relation === "continuation";
  };
  return new Set([...summaries.keys()].filter(isDetour));
}

const isLoss = ({ type, cause }: Observation): boolean => type === "dropped_message" || cause === "cut_later";

/** In the order of their first step. */
export function findingsOf(summaries: StepSummary[]): Finding[] {
  const findings = new Map<string, Finding>();
  const skipped = detours(summaries);
  summaries.forEach(({ agent, observations = [] }, index) => {
    for (const observation of observations) {
      if (skipped.has(index) && isLoss(observation)) continue;
      const key = `${causeKey(observation)} ${agent}`;
      const finding = findings.get(key) ?? { ...observation, agent, count: 0, steps: [] };
      finding.severity = graver(finding.severity, observation.severity);
      finding.count += observation.count ?? 1;
      finding.steps.push(index);
      findings.set(key, finding);
    }
  });
  return [...findings.values()];
}

/** The sum of what is known. Null if nothing is. */
export function sumKnown(values: (number | null | undefined)[]): number | null {
  const known = values.filter((value) => value != null);
  return known.length > 0 ? known.reduce((a, b) => a + b) : null;
}

export const tokensOf = ({ usage }: StepSummary): number | null =>
  sumKnown([usage.prompt, outputTokens(usage)]) ?? usage.total;

export const costOf = ({ cost }: Price): number | null => (cost ? cost.input + cost.output : null);

export const reportOf = (summaries: StepSummary[]): TraceReport => ({
  hasAnomalies: findingsOf(summaries).some((finding) => finding.severity !== "info"),
  totalTokens: sumKnown(summaries.map(tokensOf)),
  totalCost: sumKnown(summaries.map(costOf)),
});
