// The first step at which two runs gave their models different input.
import { type Difference, differencesOf } from "../../analysis/diff/divergence.ts";
import type { Side } from "../../analysis/diff/request-diff.ts";
import { hasFailed } from "../../analysis/summary/step-state.ts";
import type { Analysis } from "../../jobs/update-analysis.ts";
import { StepReader } from "../../reading/step-reader.ts";
import { walkSteps } from "../../reading/walk-steps.ts";
import { sideOf } from "../steps/request-parts.ts";
import type { QueryContext } from "../support/query-context.ts";
import { sentences } from "../support/results.ts";

export interface Divergence {
  /** Undefined if no difference was found. `note` then says how far the runs were compared. */
  steps?: { baseline: number; current: number };
  differences: Difference[];
  note: string | undefined;
}

/** A run's requests, without the attempts that failed and were made again. One that cannot be read has no `side`. */
async function* requestsOf(
  { store }: QueryContext,
  { trace, summaries }: Analysis,
): AsyncGenerator<{ index: number; side?: Side }> {
  const reader = new StepReader(store, trace);
  const retried = new Set(
    summaries
      .filter(({ parent, lastKey }) => parent !== undefined && lastKey === summaries[parent]?.lastKey)
      .map(({ parent }) => parent),
  );
  for await (const step of walkSteps(store, trace, reader, 0, summaries.length)) {
    const { index } = step;
    const summary = summaries[index]!;
    if (hasFailed(summary) && retried.has(index)) continue;
    const request = summary.unparsed ? undefined : await reader.request(step);
    if (request && "body" in request) yield { index, side: sideOf(request, reader.contexts.read(request).blocks) };
    else yield { index };
  }
}

export async function firstDivergence(
  context: QueryContext,
  baseline: Analysis,
  current: Analysis,
): Promise<Divergence> {
  const currentRequests = requestsOf(context, current);
  let noiseNote: string | undefined;
  const sameSoFar = (extent: string): Divergence => ({
    differences: [],
    note: sentences([`The contexts are the same ${extent}`, noiseNote]),
  });
  for await (const before of requestsOf(context, baseline)) {
    const next = await currentRequests.next();
    if (next.done) return sameSoFar(`until the current run ends, before the baseline's step ${before.index}.`);
    const after = next.value;
    if (!before.side || !after.side) return sameSoFar(`up to step ${after.index}, which cannot be read in both runs.`);
    if (context.budget.isSpent(context.store))
      return sameSoFar(`up to step ${after.index}. The rest was not compared.`);
    const { differences, isNoise } = differencesOf(before.side, after.side);
    if (differences.length > 0)
      return { steps: { baseline: before.index, current: after.index }, differences, note: noiseNote };
    if (isNoise) noiseNote = "Differences in times and ids alone were passed over.";
  }
  const { done } = await currentRequests.next();
  return sameSoFar(done ? "in every step." : "until the baseline ends.");
}
