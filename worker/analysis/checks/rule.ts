// A rule that a trace must meet. What cannot be measured does not pass, and a pass with nothing to check says so.
import { phrase, type Words } from "../../phrase.ts";
import { formatNumber } from "../../numbers.ts";
import type { BlindSpot, Coverage } from "../coverage/coverage.ts";
import type { Finding } from "../findings/finding.ts";
import { nameSteps, runsOf } from "../summary/step-ranges.ts";
import type { StepSummary } from "../summary/step-summary.ts";

export const RESULTS = ["passed", "vacuous", "failed", "unmeasured"] as const;

/** A rule's verdict, as a result shows it. */
export interface Assertion {
  name: string;
  result: (typeof RESULTS)[number];
  summary: Words;
  details: Words[];
}

/** What a rule found. */
export interface RuleOutcome {
  /** A sentence for each way in which the trace breaks the rule. */
  violations: string[];
  /** What analysis could not look at, and the rule needs. */
  blindSpots?: Coverage;
  /** A sentence for each other thing that could not be measured. */
  unmeasured?: Words[];
  /** Why there was nothing to check, if there was not. */
  vacuousBecause?: string;
  /** What to say if it passes. */
  passed: string;
}

export interface CheckedStep extends StepSummary {
  index: number;
}

/** What the rules are applied to. */
export interface CheckedTrace {
  /** The steps of the agent that is checked, or of all. */
  steps: CheckedStep[];
  /** Every step, by index. */
  summaries: StepSummary[];
  /** Of the same steps, with consequences listed beside their causes. */
  findings: Finding[];
  /** Of the same steps. */
  coverage: Coverage;
}

export const NO_STEP_CONTINUES = "no step continues another";

const andMore = (sentences: Words[]): string =>
  sentences.length > 1 ? ` And ${formatNumber(sentences.length - 1)} more.` : "";

export const describeBlindSpot = ({ words, steps }: BlindSpot): Words =>
  steps.length > 0 ? phrase`${words} See ${nameSteps(runsOf(steps))}.` : words;

export function judge(name: string, outcome: RuleOutcome): Assertion {
  const { violations, blindSpots = [], vacuousBecause, passed } = outcome;
  const unmeasured = [...blindSpots.map(describeBlindSpot), ...(outcome.unmeasured ?? [])];
  const [violation] = violations;
  if (violation !== undefined) {
    return {
      name,
      result: "failed",
      summary: violation + andMore(violations),
      details: [...violations, ...unmeasured],
    };
  }
  const [unknown] = unmeasured;
  if (unknown !== undefined) {
    return {
      name,
      result: "unmeasured",
      summary: phrase`Unmeasured. ${unknown}${andMore(unmeasured)}`,
      details: unmeasured,
    };
  }
  if (vacuousBecause) return { name, result: "vacuous", summary: `Nothing to check: ${vacuousBecause}.`, details: [] };
  return { name, result: "passed", summary: passed, details: [] };
}
