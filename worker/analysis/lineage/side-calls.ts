// Side calls: steps that took part of a conversation's history along for another purpose, such as to write a title.
import { type Cause, traitsOf } from "../findings/catalogue.ts";
import type { StepSummary } from "../summary/step-summary.ts";
import { extendsRequest, isHandoff, sharesHistory } from "./relation.ts";

const comparisonsIn = ({ observations = [] }: StepSummary): Cause[] =>
  observations.map(({ cause }) => cause).filter((cause) => traitsOf(cause).comparesWithParent);

/**
 * The indexes of the steps that look like continuations, but that the conversation did not go through. What such a step
 * left out is no loss to the conversation.
 *
 * A step is a side call if nothing goes on from it, while a later step goes on from its parent. A run's last side call
 * has no later step to show that, so it is recognised by differing from its parent in the same ways as an earlier one.
 */
export function sideCallsOf(summaries: StepSummary[]): Set<number> {
  const lastChildOf = new Map<number | undefined, number>();
  for (const [index, step] of summaries.entries()) {
    if (sharesHistory(step) && !step.isForgotten) lastChildOf.set(step.parent, index);
  }

  const sideCalls = new Set<number>();
  const knownPatterns = new Set<string>();
  for (const [index, step] of summaries.entries()) {
    // A call that starts empty can be the first of a worker's many, so it is a side call whether or not it goes on.
    const isDeadEnd = !lastChildOf.has(index) || step.isForgotten;
    if (!isDeadEnd || !(extendsRequest(step) || isHandoff(step))) continue;
    const lastSibling = lastChildOf.get(step.parent) ?? index;
    const isBypassed = lastSibling > index && extendsRequest(summaries[lastSibling]);
    const comparisons = comparisonsIn(step);
    const pattern = JSON.stringify([step.agent, comparisons]);
    if (!isBypassed && !knownPatterns.has(pattern)) continue;
    sideCalls.add(index);
    if (comparisons.length > 0) knownPatterns.add(pattern);
  }
  return sideCalls;
}
