/** The gravest first. `info` is something that was seen and did no harm. */
export const SEVERITIES = ["high", "medium", "low", "info"] as const;
export type Severity = (typeof SEVERITIES)[number];

export const isAtLeast = (severity: Severity, least: Severity): boolean =>
  SEVERITIES.indexOf(severity) <= SEVERITIES.indexOf(least);

export const graver = (a: Severity, b: Severity): Severity => (isAtLeast(a, b) ? a : b);

export const isHarmful = ({ severity }: { severity: Severity }): boolean => severity !== "info";

/** `fraction` is the share of some content that is gone, from 0 to 1. */
export function severityOfLoss(fraction: number): Severity {
  if (fraction >= 0.5) return "high";
  return fraction >= 0.15 ? "medium" : "low";
}
