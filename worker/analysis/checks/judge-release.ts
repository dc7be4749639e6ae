// Judges a release, or a period, against a baseline. A rule fails only on a rise that is over its limit and beyond chance.
import { duration, money, plural, whole } from "../../numbers.ts";
import { isAtLeast, type Severity } from "../findings/severity.ts";
import { isMeasureHigher, isShareHigher, measureOf, type Sample } from "./chance.ts";
import type { Assertion } from "./rule.ts";

export const MEASURES = ["findings", "failures", "cost", "latency"] as const;
export type Measure = (typeof MEASURES)[number];

export interface SideProblem {
  id: string;
  title: string;
  severity: Severity;
  traces: number;
  isMuted: boolean;
}

/** The candidate, or the baseline. */
export interface Side {
  traces: number;
  /** Each is of the traces in which that measure is known. */
  samples: Record<Measure, Sample>;
  /** Undefined if there are too many to read. */
  problems: SideProblem[] | undefined;
}

export interface Comparison {
  candidate: Side;
  baseline: Side;
  /** A sentence for each thing that the figures of both leave out. */
  gaps: string[];
}

export interface ReleaseRules {
  max_findings_rise?: number;
  max_failures_rise?: number;
  max_cost_rise_pct?: number;
  max_latency_rise_pct?: number;
  fail_on_new_problems?: Severity;
  min_traces?: number;
}

export interface ReleaseAssertion extends Assertion {
  summary: string;
  details: string[];
  baseline_value?: number;
  value?: number;
  /** Whether there is a rise that chance does not explain, whatever the limit. */
  beyond_chance?: boolean;
}

const USUAL_MIN_TRACES = 20;
/** A few calls that were cut short must not leave a measure unknown. Past this share, the rest may not be typical. */
const MOST_UNKNOWN = 0.1;

const decimal = (value: number): string => String(Number(value.toFixed(1)));
const asShare = (share: number): string => `${decimal(100 * share)}%`;

const RISE_RULES = [
  {
    name: "max_findings_rise",
    measure: "findings",
    subject: "Traces with findings",
    show: asShare,
    unknown: "a step whose request or reply cannot be read",
  },
  {
    name: "max_failures_rise",
    measure: "failures",
    subject: "Failed calls",
    show: asShare,
    unknown: "no known outcome",
  },
  {
    name: "max_cost_rise_pct",
    measure: "cost",
    subject: "Cost per trace",
    show: money,
    unknown: "a step with no usage or no known price",
  },
  {
    name: "max_latency_rise_pct",
    measure: "latency",
    subject: "Time in model calls per trace",
    show: duration,
    unknown: "a step with no end time",
  },
] as const;
type RiseRule = (typeof RISE_RULES)[number];

const unmeasured = (name: string, reasons: string[]): ReleaseAssertion => ({
  name,
  result: "unmeasured",
  summary: `Unmeasured. ${reasons.join(" ")}`,
  details: [],
});

const namedSides = ({ candidate, baseline }: Comparison): [string, Side][] => [
  ["candidate", candidate],
  ["baseline", baseline],
];

/** Why a measure cannot be judged. Empty if it can. */
function obstaclesTo({ measure, unknown }: RiseRule, comparison: Comparison, minTraces: number): string[] {
  const ofSides = namedSides(comparison).flatMap(([name, { traces, samples }]) => {
    if (traces < minTraces) return `The ${name} has ${plural(traces, "trace")}, and needs ${whole(minTraces)}.`;
    const known = samples[measure].traces;
    if (known >= minTraces && traces - known <= MOST_UNKNOWN * traces) return [];
    return `There is ${unknown} in ${whole(traces - known)} of the ${name}'s ${plural(traces, "trace")}.`;
  });
  return [...comparison.gaps, ...ofSides];
}

const leftOut = ({ measure, unknown }: RiseRule, comparison: Comparison): string[] =>
  namedSides(comparison).flatMap(([name, { traces, samples }]) => {
    const count = traces - samples[measure].traces;
    return count > 0 ? `Left out for ${unknown}: ${plural(count, "trace")} of the ${name}.` : [];
  });

/** A share rises by percentage points, since it is often zero to begin with. An amount rises by a percentage of itself. */
function riseOf(measure: Measure, before: number, now: number): { rise: number; say: (rise: number) => string } {
  if (measure === "findings" || measure === "failures")
    return {
      rise: 100 * (now - before),
      say: (rise) => `${decimal(rise)} ${decimal(rise) === "1" ? "point" : "points"}`,
    };
  const rise = now === before ? 0 : 100 * (now / before - 1);
  return { rise, say: (percent) => (percent === Infinity ? "from nothing" : `${decimal(percent)}%`) };
}

function judgeRise(rule: RiseRule, limit: number, comparison: Comparison): ReleaseAssertion {
  const { name, measure, subject, show } = rule;
  const candidate = comparison.candidate.samples[measure];
  const baseline = comparison.baseline.samples[measure];
  const [before, now] = [measureOf(baseline), measureOf(candidate)];
  const { rise, say } = riseOf(measure, before, now);
  const isBeyondChance =
    measure === "findings"
      ? isShareHigher({ hits: candidate.y, traces: candidate.traces }, { hits: baseline.y, traces: baseline.traces })
      : isMeasureHigher(candidate, baseline);
  // A rise of exactly the limit is within it, whatever floats make of it.
  const isOverLimit = rise > limit + 1e-9;

  function verdict(): string {
    if (rise <= 1e-9) return "no rise";
    if (!isOverLimit) return `up ${say(rise)}, within the limit of ${say(limit)}`;
    const over = `up ${say(rise)}, over the limit of ${say(limit)}`;
    return isBeyondChance ? over : `${over}, but within chance for so few traces`;
  }
  return {
    name,
    result: isOverLimit && isBeyondChance ? "failed" : "passed",
    summary: `${subject}: ${show(now)} against ${show(before)}, ${verdict()}.`,
    details: leftOut(rule, comparison),
    baseline_value: before,
    value: now,
    beyond_chance: isBeyondChance,
  };
}

const NEW_PROBLEMS = "fail_on_new_problems";

function judgeNewProblems(least: Severity, { candidate, baseline }: Comparison): ReleaseAssertion {
  if (!candidate.problems || !baseline.problems)
    return unmeasured(NEW_PROBLEMS, ["There are too many problems to tell which are new."]);
  const counts = ({ severity, isMuted }: SideProblem): boolean => isAtLeast(severity, least) && !isMuted;
  const known = new Set(baseline.problems.map(({ id }) => id));
  const unseen = candidate.problems.filter((problem) => counts(problem) && !known.has(problem.id));
  // Among many rare problems, some will miss the baseline by luck.
  const comparisons = unseen.length + baseline.problems.filter(counts).length;
  const isNew = ({ traces }: SideProblem): boolean =>
    isShareHigher({ hits: traces, traces: candidate.traces }, { hits: 0, traces: baseline.traces }, comparisons);
  const { sure = [], doubtful = [] } = Object.groupBy(
    unseen.toSorted((a, b) => b.traces - a.traces),
    (problem) => (isNew(problem) ? "sure" : "doubtful"),
  );

  const describe = ({ id, title, severity, traces }: SideProblem): string =>
    `${title} (${severity}, problem ${id}): ${whole(traces)} of ${plural(candidate.traces, "trace")}`;
  const found = sure.length > 0 ? plural(sure.length, "new problem") : "No new problem";
  const doubts =
    doubtful.length > 0 ? ` Missing from the baseline too, but within chance: ${whole(doubtful.length)}.` : "";
  return {
    name: NEW_PROBLEMS,
    result: sure.length > 0 ? "failed" : "passed",
    summary: `${found} of severity ${least}${least === "high" ? "" : " or graver"}.${doubts}`,
    details: [
      ...sure.map((each) => `${describe(each)}.`),
      ...doubtful.map((each) => `${describe(each)}, within chance.`),
    ],
  };
}

/** An assertion for each rule that is given. */
export function judgeRelease(comparison: Comparison, rules: ReleaseRules): ReleaseAssertion[] {
  const { min_traces: minTraces = USUAL_MIN_TRACES, fail_on_new_problems: leastSeverity } = rules;
  const assertions = RISE_RULES.flatMap((rule) => {
    const limit = rules[rule.name];
    if (limit === undefined) return [];
    const obstacles = obstaclesTo(rule, comparison, minTraces);
    return obstacles.length > 0 ? unmeasured(rule.name, obstacles) : judgeRise(rule, limit, comparison);
  });
  if (leastSeverity === undefined) return assertions;

  // Problems are made of findings, so what hides those hides these.
  const [findingsRule] = RISE_RULES;
  const obstacles = obstaclesTo(findingsRule, comparison, minTraces);
  const ofProblems =
    obstacles.length > 0 ? unmeasured(NEW_PROBLEMS, obstacles) : judgeNewProblems(leastSeverity, comparison);
  return [...assertions, ofProblems];
}
