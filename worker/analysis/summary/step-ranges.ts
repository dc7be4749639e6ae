// Sets of steps, written as runs so that they stay short.
import { formatNumber } from "../../numbers.ts";

/** The first and the last index of a run of steps, both included. */
export type StepRun = [first: number, last: number];

/** `steps` must be in ascending order. */
export function runsOf(steps: Iterable<number>): StepRun[] {
  const runs: StepRun[] = [];
  for (const step of steps) {
    const run = runs.at(-1);
    if (run && step <= run[1] + 1) run[1] = step;
    else runs.push([step, step]);
  }
  return runs;
}

const NAMED_RUNS = 4;

/** Such as "step 3", or "steps 2 to 5, 9 and 12 more". */
export function nameSteps(runs: StepRun[]): string {
  const stepsIn = (some: StepRun[]): number => some.reduce((sum, [first, last]) => sum + last - first + 1, 0);
  const named = runs.slice(0, NAMED_RUNS).map(([first, last]) => (first === last ? first : `${first} to ${last}`));
  const others = stepsIn(runs.slice(NAMED_RUNS));
  const noun = stepsIn(runs) === 1 ? "step" : "steps";
  return `${noun} ${named.join(", ")}${others > 0 ? ` and ${formatNumber(others)} more` : ""}`;
}
