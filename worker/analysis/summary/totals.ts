// Folds the steps' summaries into what is true of the whole trace.
import { findingsOf } from "../findings/fold.ts";
import { outputTokens, type Price } from "../tokens/pricing.ts";
import type { StepSummary } from "./step-summary.ts";

export interface TraceReport {
  hasAnomalies: boolean;
  /** Null if no step reported usage, or had a price. */
  totalTokens: number | null;
  totalCost: number | null;
}

/** The sum of what is known. Null if nothing is. */
export function sumKnown(values: (number | null | undefined)[]): number | null {
  const known = values.filter((value) => value != null);
  return known.length > 0 ? known.reduce((a, b) => a + b) : null;
}

const tokensOf = ({ usage }: StepSummary): number | null =>
  sumKnown([usage.prompt, outputTokens(usage)]) ?? usage.total;

export const dollarsOf = ({ cost }: Price): number | null => (cost ? cost.input + cost.output : null);

export const reportOf = (summaries: StepSummary[]): TraceReport => ({
  hasAnomalies: findingsOf(summaries).some((finding) => finding.severity !== "info"),
  totalTokens: sumKnown(summaries.map(tokensOf)),
  totalCost: sumKnown(summaries.map(dollarsOf)),
});
