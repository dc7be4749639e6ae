// The steps that a sum of tokens or dollars leaves out, in whole or in part.
import type { StepSummary } from "../summary/step-summary.ts";

/** A call that the provider refused is not billed. */
const isRefused = ({ status = 0 }: StepSummary): boolean => status >= 400;

function whyUsageIsUnknown(step: StepSummary): string | undefined {
  if (isRefused(step)) return undefined;
  if (step.usage.prompt === null) return "reported no usage";
  return step.state === "ok" ? undefined : "did not finish, so its usage is partial";
}

export function whyCostIsUnknown(step: StepSummary): string | undefined {
  if (isRefused(step)) return undefined;
  return whyUsageIsUnknown(step) ?? (step.cost ? undefined : "has a model with no known price");
}

/** Undefined if there are none. */
export const stepsWithoutUsage = (steps: StepSummary[]): number | undefined =>
  steps.filter(whyUsageIsUnknown).length || undefined;

/** Those without usage are among them. Undefined if there are none. */
export const stepsWithoutCost = (steps: StepSummary[]): number | undefined =>
  steps.filter(whyCostIsUnknown).length || undefined;
