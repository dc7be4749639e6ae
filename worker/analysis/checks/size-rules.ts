// Rules on the size of a context, its growth, and the cost of a run.
import { contextSizeOf } from "../../formats/usage.ts";
import { argument, phrase, withNextStep, type Words } from "../../phrase.ts";
import { formatNumber, plural } from "../../numbers.ts";
import { becauseOf } from "../coverage/coverage.ts";
import { MISSING_CALLS } from "../coverage/reasons.ts";
import { advancesConversation } from "../lineage/relation.ts";
import { hasFailed } from "../summary/step-state.ts";
import { estimatedInput, type StepSummary } from "../summary/step-summary.ts";
import { whyCostIsUnknown } from "../tokens/omissions.ts";
import { dollarsOf, sumKnown } from "../tokens/sums.ts";
import { type CheckedStep, type CheckedTrace, NO_STEP_CONTINUES, type RuleOutcome } from "./rule.ts";

/** A value with the words that state it, such as "Step 3 has 900 tokens". */
interface Measured {
  value: number;
  words: string;
}

/** One step's measurement, or the reason why there is none. */
type Reading = Measured | { unmeasured: Words };

function holdTo(limit: number, unit: string, readings: Reading[], vacuousBecause?: string): RuleOutcome {
  const measured = readings.filter((reading) => "value" in reading);
  const [peak] = measured.toSorted((a, b) => b.value - a.value);
  return {
    violations: measured
      .filter(({ value }) => value > limit)
      .map(({ words }) => `${words}, over the limit of ${formatNumber(limit)}${unit}.`),
    unmeasured: readings.flatMap((reading) => ("unmeasured" in reading ? [reading.unmeasured] : [])),
    vacuousBecause: peak ? undefined : vacuousBecause,
    passed: `${peak?.words}, the most of any.`,
  };
}

/** Undefined if part of the input cannot be estimated. */
const estimatedSize = (step: StepSummary): number | undefined =>
  step.unparsed || step.unmeasured || step.hasHeldContext ? undefined : estimatedInput(step);

const sizeOf = (step: StepSummary): number | undefined => contextSizeOf(step.usage) ?? estimatedSize(step);
const isEstimated = ({ usage }: StepSummary): boolean => usage.prompt === null;
const qualifier = (estimated: boolean): string => (estimated ? "an estimated " : "");

/** To one decimal place. */
const percentOf = (part: number, whole: number): number => Math.round((1000 * part) / whole) / 10;

function readSizes(steps: CheckedStep[], read: (step: CheckedStep, size: number) => Reading): Reading[] {
  return steps.map((step) => {
    const size = sizeOf(step);
    if (size !== undefined) return read(step, size);
    return { unmeasured: `Step ${step.index} reported no usage, and holds input that cannot be estimated.` };
  });
}

export function maxContext({ steps }: CheckedTrace, limit: number): RuleOutcome {
  const readings = readSizes(steps, (step, size) => ({
    value: size,
    words: `Step ${step.index} has ${qualifier(isEstimated(step))}${plural(size, "token")}`,
  }));
  return holdTo(limit, "", readings);
}

export function maxContextShare({ steps }: CheckedTrace, limit: number, givenWindow: number | undefined): RuleOutcome {
  const readings = readSizes(steps, (step, size) => {
    const window = givenWindow ?? step.window;
    if (!window) {
      const fact = `The model of step ${step.index} has no known window.`;
      return { unmeasured: withNextStep(fact, phrase`Give ${argument("context_window")}.`) };
    }
    return {
      value: (100 * size) / window,
      words: `Step ${step.index} fills ${qualifier(isEstimated(step))}${percentOf(size, window)}% of its window`,
    };
  });
  return holdTo(limit, "%", readings);
}

/** The step that `step` is the next turn after, looking past any failed attempts at that turn. */
function previousTurn(step: StepSummary, summaries: StepSummary[]): StepSummary | undefined {
  const parent = summaries[step.parent ?? -1];
  if (parent && hasFailed(parent)) return previousTurn(parent, summaries);
  return advancesConversation(step) ? parent : undefined;
}

/** `read` is given the growth in tokens, the earlier size, and the start of a sentence that states the growth. */
function readGrowths(
  { steps, summaries }: CheckedTrace,
  read: (growth: number, sizeBefore: number, opening: string) => Measured | undefined,
): Reading[] {
  const parents = new Set(summaries.map(({ parent }) => parent));
  function readStep(step: CheckedStep): Reading | undefined {
    const { index } = step;
    if (step.unparsed) {
      return { unmeasured: `Step ${index} could not be analysed, so the step that it continues is unknown.` };
    }
    // A call that failed is measured by its retry, which reported a size.
    if (hasFailed(step) && parents.has(index)) return undefined;
    const previous = previousTurn(step, summaries);
    if (!previous) return undefined;
    // A count and an estimate differ by more than many steps grow, so if one size is an estimate, both are.
    const estimated = isEstimated(previous) || isEstimated(step);
    const measure = estimated ? estimatedSize : sizeOf;
    const before = measure(previous);
    const after = measure(step);
    if (before === undefined || after === undefined) {
      return { unmeasured: `Step ${index} or the step that it continues has no known size.` };
    }
    return read(after - before, before, `Step ${index} grew by ${qualifier(estimated)}`);
  }
  return steps.flatMap((step) => readStep(step) ?? []);
}

export function maxGrowth(trace: CheckedTrace, limit: number): RuleOutcome {
  const readings = readGrowths(trace, (growth, _sizeBefore, opening) => ({
    value: growth,
    words: opening + plural(growth, "token"),
  }));
  return holdTo(limit, "", readings, NO_STEP_CONTINUES);
}

export function maxGrowthShare(trace: CheckedTrace, limit: number): RuleOutcome {
  const readings = readGrowths(trace, (growth, sizeBefore, opening) => {
    if (sizeBefore <= 0) return undefined;
    const percent = percentOf(growth, sizeBefore);
    return { value: percent, words: `${opening}${percent}%` };
  });
  return holdTo(limit, "%", readings, NO_STEP_CONTINUES);
}

export function maxCost({ steps, coverage }: CheckedTrace, limit: number): RuleOutcome {
  // Rounding takes away the noise of summing floats.
  const total = Number((sumKnown(steps.map(dollarsOf)) ?? 0).toFixed(9));
  return {
    violations: total > limit ? [`The run cost $${total}, over the limit of $${limit}.`] : [],
    blindSpots: becauseOf(coverage, MISSING_CALLS),
    unmeasured: steps.flatMap((step) => {
      const reason = whyCostIsUnknown(step);
      return reason ? [`Step ${step.index} ${reason}.`] : [];
    }),
    passed: `The run cost $${total}.`,
  };
}
