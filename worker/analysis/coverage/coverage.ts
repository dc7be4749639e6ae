// What analysis could not look at, so that the absence of a finding is not taken for health. All that any answer says of
// this comes from `coverageOf`.
import type { Words } from "../../phrase.ts";
import { FINDING_TYPES, type FindingType } from "../findings/catalogue.ts";
import type { StepSummary } from "../summary/step-summary.ts";
import type { TraceAnalysis } from "../summary/trace-summary.ts";
import { type Reason, type ReasonName, REASONS } from "./reasons.ts";
import { WholeTrace } from "./whole-trace.ts";

export interface BlindSpot {
  reason: ReasonName;
  /** Empty if it is at no step in particular. */
  steps: number[];
  /** The types of finding that could not be checked there. */
  types: FindingType[];
  words: Words;
}

/** A trace's blind spots, the gravest first. */
export type Coverage = BlindSpot[];

type StepFilter = (step: StepSummary, index: number) => boolean;

function blindSpotOf(name: ReasonName, trace: WholeTrace, isInScope: StepFilter): BlindSpot | undefined {
  const { inStep, inTrace, hides, mayLoseTags, say }: Reason = REASONS[name];
  const steps: number[] = [];
  const types = new Set(hides);
  let times = Number(inTrace?.(trace) ?? 0);
  for (const [index, step] of trace.summaries.entries()) {
    const timesHere = isInScope(step, index) ? Number(inStep?.(step, trace) ?? 0) : 0;
    if (timesHere === 0) continue;
    times += timesHere;
    steps.push(index);
    if (mayLoseTags?.(step, trace)) types.add("tagged_eviction");
  }
  return times > 0 ? { reason: name, steps, types: [...types], words: say(times) } : undefined;
}

/** `isInScope` keeps to some steps, such as one agent's. What is true of the whole trace is given all the same. */
export function coverageOf(
  analysis: TraceAnalysis & { pending?: boolean },
  isInScope: StepFilter = () => true,
): Coverage {
  const trace = new WholeTrace(analysis, analysis.pending === true);
  return (Object.keys(REASONS) as ReasonName[]).flatMap((name) => blindSpotOf(name, trace, isInScope) ?? []);
}

/** The blind spots that hide any of `types`. */
export const hiding = (coverage: Coverage, types: readonly FindingType[]): Coverage =>
  coverage.filter((spot) => spot.types.some((type) => types.includes(type)));

export const becauseOf = (coverage: Coverage, reasons: ReasonName[]): Coverage =>
  coverage.filter(({ reason }) => reasons.includes(reason));

/** The types that were checked at every step. */
export const checkedTypes = (coverage: Coverage): FindingType[] =>
  FINDING_TYPES.filter((type) => hiding(coverage, [type]).length === 0);

export const isComplete = (coverage: Coverage): boolean => coverage.every(({ types }) => types.length === 0);

export const notChecked = (coverage: Coverage): Words[] => coverage.map(({ words }) => words);

/** What must follow "Nothing found", if that alone would say too much. */
export function caveatOf(coverage: Coverage): string | undefined {
  if (becauseOf(coverage, ["records_lost", "calls_not_captured"]).length > 0)
    return "Calls are missing from this trace.";
  if (!isComplete(coverage)) return "Not everything could be checked.";
  if (becauseOf(coverage, ["left_behind", "results_in_no_request"]).length > 0)
    return "Some content was left out, and it is unknown whether that was meant.";
  return becauseOf(coverage, ["starts_midway"]).length > 0
    ? "Earlier calls may be missing from this trace."
    : undefined;
}
