// How a step stands to its parent, and the questions that the rest of the code asks about that.
//
//                  sharesHistory   isSameConversation   advancesConversation   resendsConversation
//   continuation        yes               yes                   yes                    yes
//   held                yes               yes                   yes
//   handoff             yes               yes                   yes
//   retry                 yes               yes                                          yes
//   branch              yes
//   sibling

/**
 * - `continuation` sends the parent's conversation again, and adds to it.
 * - `held` adds to it too, but names it by an id, because the provider holds the history.
 * - `handoff` goes on from the parent's reply under other instructions, as the next agent of a run does.
 * - `retry` sends the same request again.
 * - `branch` takes some of the history and goes another way, as a side call or an edited question does.
 * - `sibling` has only the instructions in common.
 */
export const RELATIONS = ["continuation", "held", "retry", "branch", "sibling", "handoff"] as const;
export type Relation = (typeof RELATIONS)[number];

/** A step's summary, or a parent as it was chosen. Every question is answered with no for a step that has no parent. */
type Related = { relation?: Relation } | undefined;

const isOneOf =
  (...relations: Relation[]) =>
  (step: Related): boolean =>
    step?.relation !== undefined && relations.includes(step.relation);

/**
 * Whether content of the parent's conversation can be in this step, so that a fault in that content bears on it too.
 * This holds for a branch, which `isSameConversation` does not: a branch inherits a cut result, but may drop any turn.
 */
export const sharesHistory = isOneOf("continuation", "held", "handoff", "retry", "branch");

/** Whether the step and its parent are one conversation, so that its task and its losses carry over. */
export const isSameConversation = isOneOf("continuation", "held", "handoff", "retry");

/** Whether the step is the next turn after its parent. */
export const advancesConversation = isOneOf("continuation", "held", "handoff");

/** Whether the request itself should hold the whole of the parent's conversation. */
export const resendsConversation = isOneOf("continuation", "retry");

/** Whether the step has a parent, and is still a conversation of its own. */
export const startsOwnConversation = isOneOf("branch", "sibling");

/** Whether the request is the parent's with more turns at its end. */
export const extendsRequest = isOneOf("continuation");
export const extendsHeldHistory = isOneOf("held");
export const isHandoff = isOneOf("handoff");
export const isRetry = isOneOf("retry");
export const isBranch = isOneOf("branch");
export const isSibling = isOneOf("sibling");

interface LinkedStep {
  parent?: number;
  relation?: Relation;
}

/** The step that a reader is told this one continues. A sibling's parent is only there to compare its instructions. */
export const continuedStep = (step: LinkedStep | undefined): number | undefined =>
  sharesHistory(step) ? step?.parent : undefined;

/** The step at `index`, its parent, and so on back, for as long as `follows` holds of each link. */
export function* lineOf(steps: LinkedStep[], index: number, follows: (step: Related) => boolean): Generator<number> {
  let current: number | undefined = index;
  while (current !== undefined) {
    yield current;
    const step: LinkedStep | undefined = steps[current];
    current = follows(step) ? step?.parent : undefined;
  }
}
