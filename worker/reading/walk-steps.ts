import { type NumberedStep, packsOf, stepsAfter, stepsFrom } from "../store/steps.ts";
import type { Store } from "../store/store.ts";
import type { TraceRow } from "../store/traces.ts";
import { StepReader } from "./step-reader.ts";

const STEPS_AT_A_TIME = 64;

/** The steps with an index from `from` up to, but not including, `until`. Their content is fetched ahead. */
export async function* walkSteps(
  store: Store,
  trace: TraceRow,
  reader: StepReader,
  from: number,
  until = Infinity,
): AsyncGenerator<NumberedStep> {
  let steps = await stepsFrom(store, trace, from, STEPS_AT_A_TIME);
  while (steps.length > 0) {
    await reader.content.packs.prefetch(packsOf(steps));
    for (const step of steps) {
      if (step.index >= until) return;
      yield step;
    }
    if (steps.length < STEPS_AT_A_TIME) return;
    steps = await stepsAfter(store, trace, steps.at(-1)!, STEPS_AT_A_TIME);
  }
}
