// A finding is one fault over all the steps that show it.
import { lineOf, sharesHistory } from "../lineage/relation.ts";
import type { StepSummary } from "../summary/step-summary.ts";
import { type FindingType, traitsOf } from "./catalogue.ts";
import type { Observation, Rebilled } from "./observation.ts";

/** Its detail and evidence are those of its first observation, and its severity is that of its gravest. */
export interface Finding extends Observation {
  type: FindingType;
  agent: string | undefined;
  count: number;
  /** The steps that show it, in order. There is at least one. */
  steps: number[];
  /** What its first step was billed again. `rebilled` is the sum over all its steps. */
  ownRebilled: Rebilled | undefined;
  consequences: Finding[];
  /** Its occurrences after the first, each with the evidence of its own step. */
  later: Finding[];
  /** A later observation that is graver than the first. */
  worst?: Finding;
}

export const toFinding = (observation: Observation, agent: string | undefined, steps: number[]): Finding => ({
  ...observation,
  type: traitsOf(observation.cause).type,
  agent,
  count: observation.count ?? 1,
  steps,
  ownRebilled: observation.rebilled,
  consequences: [],
  later: [],
});

export const firstStepOf = ({ steps }: Finding): number => steps[0]!;

/** The occurrence that a reader is shown: the one at `step`, if there is one, and else the gravest. */
export function leadOf(finding: Finding, step?: number): Finding {
  const atStep = [finding, ...finding.later].find((each) => firstStepOf(each) === step);
  return atStep ?? finding.worst ?? finding;
}

/** Whether a list of steps should mark the steps that show it. Advice about a whole run would mark every one. */
export const marksSteps = ({ cause }: Finding): boolean => !traitsOf(cause).isAdvice;

/** What a finding says. Why it did no harm is added only if that holds for all its steps. */
export const detailOf = ({ detail, harmlessBecause, severity }: Finding): string =>
  severity === "info" && harmlessBecause ? `${detail} ${harmlessBecause}` : detail;

/** `info` is so far below the others that no rank lifts it above them. */
const SEVERITY_POINTS = { high: 3, medium: 2, low: 1, info: -9 };

const harmOf = ({ severity, cause }: Finding): number => SEVERITY_POINTS[severity] + traitsOf(cause).rank;

/** The most harmful first. Equals keep their order. */
export const byHarm = (findings: Finding[]): Finding[] => findings.toSorted((a, b) => harmOf(b) - harmOf(a));

/** The findings that one step shows itself, and those that it inherits with its history. */
export function bearingOn(findings: Finding[], summaries: StepSummary[], index: number): Finding[] {
  const line = new Set(lineOf(summaries, index, sharesHistory));
  return findings.filter(({ cause, steps }) =>
    traitsOf(cause).persists ? steps.some((step) => line.has(step)) : steps.includes(index),
  );
}
