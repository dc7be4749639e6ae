// A problem is one cause across traces: findings with the same agent, cause, and tool or place.
import { sha256 } from "../../text.ts";
import { type Cause, traitsOf } from "../findings/catalogue.ts";
import { type Finding, firstStepOf } from "../findings/finding.ts";
import type { Severity } from "../findings/severity.ts";
import { variantOf } from "../prompts/session-prefix.ts";
import type { StepSummary } from "../summary/step-summary.ts";
import { tokensOf } from "../summary/totals.ts";
import { dollarsOf, sumKnown } from "../tokens/sums.ts";

/** What a problem concerns. A tool's name is captured text, and a place can come from a provider's words. */
export interface ProblemSubject {
  tool?: string;
  tag?: string;
  place?: string;
}

export interface ProblemKey {
  agent: string | undefined;
  cause: Cause;
  subject: ProblemSubject;
}

const ID_LENGTH = 12;

/** It depends on nothing but what the problem is, so it is the same after any re-analysis. Users keep these ids. */
export function problemIdOf({ agent, cause, subject }: ProblemKey): string {
  const key = [agent?.toLowerCase(), cause, subject.tool, subject.tag, subject.place];
  return sha256(JSON.stringify(key)).slice(0, ID_LENGTH);
}

export function problemOf({ agent, cause, subject, evidence }: Finding): ProblemKey {
  const { separateBy, concernsTool } = traitsOf(cause);
  const tool = separateBy === "tool" || concernsTool ? evidence.tool : undefined;
  return { agent, cause, subject: { tool, tag: separateBy === "tag" ? evidence.tag : undefined, place: subject } };
}

/** Null is unknown, or nothing that can be counted. */
export interface Waste {
  tokens: number | null;
  dollars: number | null;
}

/** A problem as one step shows it. */
export interface ProblemAtStep extends ProblemKey, Waste {
  step: number;
  severity: Severity;
  /** Set if only other traces can tell whether it is a problem. */
  variant?: string;
}

const NO_WASTE: Waste = { tokens: null, dollars: null };

function wasteOf({ cause, evidence, ownRebilled }: Finding, step: StepSummary): Waste {
  if (ownRebilled) return ownRebilled;
  const { wastes } = traitsOf(cause);
  if (wastes === "call") return { tokens: tokensOf(step), dollars: dollarsOf(step) };
  if (wastes !== "evidence" || evidence.tokens === undefined) return NO_WASTE;
  const { cost, usage } = step;
  return {
    tokens: evidence.tokens,
    dollars: cost && usage.prompt ? (cost.input * evidence.tokens) / usage.prompt : null,
  };
}

/** What a finding and its consequences waste, by step. Both may name the same call, so a step counts the larger. */
function wasteByStep(finding: Finding, summaries: StepSummary[]): Map<number, Waste> {
  const byStep = new Map<number, Waste>();
  for (const occurrence of [finding, ...finding.consequences].flatMap((each) => [each, ...each.later])) {
    const step = firstStepOf(occurrence);
    const waste = wasteOf(occurrence, summaries[step]!);
    if ((waste.tokens ?? 0) > (byStep.get(step)?.tokens ?? 0)) byStep.set(step, waste);
  }
  return byStep;
}

/** The waste at each of a finding's steps. A consequence at another step counts with the finding's last step before it. */
function wasteAtOwnSteps(finding: Finding, summaries: StepSummary[]): Waste[] {
  const wastes = finding.steps.map((): Waste[] => []);
  let own = 0;
  for (const [step, waste] of [...wasteByStep(finding, summaries)].sort(([a], [b]) => a - b)) {
    while ((finding.steps[own + 1] ?? Infinity) <= step) own++;
    wastes[own]!.push(waste);
  }
  return wastes.map(totalWaste);
}

/** `findings` are those above `info`. */
export function problemsAtSteps(findings: Finding[], summaries: StepSummary[]): ProblemAtStep[] {
  const ofFindings = findings.flatMap((finding) => {
    const key = problemOf(finding);
    return wasteAtOwnSteps(finding, summaries).map((waste, at) => ({
      ...key,
      step: finding.steps[at]!,
      severity: finding.severity,
      ...waste,
    }));
  });
  const ofSessions = summaries.flatMap((summary, step): ProblemAtStep[] => {
    if (!summary.sessionPrefix) return [];
    const { tokens, dollars = null } = summary.sessionPrefix;
    const key = { agent: summary.agent, cause: "session_prefix", subject: {} } as const;
    return [{ ...key, step, severity: "medium", tokens, dollars, variant: variantOf(summary) }];
  });
  return [...ofFindings, ...ofSessions];
}

export const totalWaste = (all: Waste[]): Waste => ({
  tokens: sumKnown(all.map(({ tokens }) => tokens)),
  dollars: sumKnown(all.map(({ dollars }) => dollars)),
});
