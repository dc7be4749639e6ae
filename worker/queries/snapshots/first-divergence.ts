// The first step at which two runs gave their models different input.
import { type Difference, differencesOf } from "../../analysis/diff/divergence.ts";
import type { Side } from "../../analysis/diff/request-diff.ts";
import { hasFailed } from "../../analysis/summary/step-state.ts";
import type { Analysis } from "../../jobs/update-analysis.ts";
import { StepReader } from "../../reading/step-reader.ts";
import { walkSteps } from "../../reading/walk-steps.ts";
import { messagesOf } from "../steps/get-step-context.ts";
import type { QueryContext } from "../support/query-context.ts";

export interface Divergence {
  steps?: [baseline: number, current: number];
  differences: Difference[];
  note: string | undefined;
}

/** A run's requests, without the attempts that failed and were made again. */
async function* sidesOf(
  { store }: QueryContext,
  { trace, summaries }: Analysis,
): AsyncGenerator<[index: number, Side | undefined]> {
  const reader = new StepReader(store, trace);
  const retried = new Set(
    summaries.flatMap(({ parent, lastKey }) => (lastKey === summaries[parent ?? -1]?.lastKey ? (parent ?? []) : [])),
  );
  for await (const step of walkSteps(store, trace, reader, 0, summaries.length)) {
    const summary = summaries[step.index]!;
    if (hasFailed(summary) && retried.has(step.index)) continue;
    const request = summary.unparsed ? undefined : await reader.request(step);
    yield [
      step.index,
      request && "body" in request
        ? { request, messages: messagesOf(request), blocks: reader.contexts.read(request).blocks }
        : undefined,
    ];
  }
}

export async function firstDivergence(
  context: QueryContext,
  baseline: Analysis,
  current: Analysis,
): Promise<Divergence> {
  const others = sidesOf(context, current);
  let noise = "";
  const none = (note: string): Divergence => ({ differences: [], note: note + noise });
  for await (const [a, before] of sidesOf(context, baseline)) {
    const other = await others.next();
    if (other.done)
      return none(`The contexts are the same until the current run ends, before the baseline's step ${a}.`);
    const [b, after] = other.value;
    if (!before || !after) return none(`The contexts are the same up to step ${b}, which cannot be read in both runs.`);
    if (context.budget.isSpent(context.store))
      return none(`The contexts are the same up to step ${b}. The rest was not compared.`);
    const { differences, isNoise } = differencesOf(before, after);
    if (differences.length > 0) return { steps: [a, b], differences, note: noise.trim() || undefined };
    if (isNoise) noise = " Differences in times and ids alone were passed over.";
  }
  return none(
    (await others.next()).done
      ? "The contexts are the same in every step."
      : "The contexts are the same until the baseline ends.",
  );
}
