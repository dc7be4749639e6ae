// What a step's context has lost along its line, in the lens's terms.
import {
  combined,
  faded,
  isLasting,
  lossShareOf,
  SUMMARY_LOSS,
  type Weighed,
  worthOf,
} from "../../../sdk/src/core/lens/continuity.ts";
import { featuresOf } from "../../../sdk/src/core/lens/features.ts";
import { type Context, type ContextBlock, isInstruction, sumBytes } from "../context/context.ts";
import type { Tags } from "../context/tags.ts";
import { traitsOf } from "../findings/catalogue.ts";
import type { Observation } from "../findings/observation.ts";
import { isHarmful } from "../findings/severity.ts";
import type { StepFacts } from "../findings/step-facts.ts";
import { TELLING_BYTES } from "../lineage/choose-parent.ts";
import type { Parent } from "../lineage/parent.ts";
import { extendsHeldHistory, isSameConversation } from "../lineage/relation.ts";
import type { Losses, Missed } from "./loss-record.ts";

export const TASK_LENGTH = 2000;
const TELLING_TERMS = 3;
const MAX_MISSED = 8;

/** The first thing that a user asked, past any greeting. */
export const firstRequest = ({ blocks }: Context): ContextBlock | undefined =>
  blocks.find(
    ({ role, kind, text }) =>
      role === "user" && kind === "text" && featuresOf(text.slice(0, TASK_LENGTH)).terms.size >= TELLING_TERMS,
  );

/** Instructions, the first request and tagged content are what a run cannot do without. */
export function importanceOf(block: ContextBlock, task: ContextBlock | undefined, tags: Tags): number {
  return isInstruction(block) || block === task || tags.in(block).length > 0 ? 1 : block.role === "user" ? 0.6 : 0.5;
}

const isLoss = (observation: Observation): boolean =>
  isHarmful(observation) && traitsOf(observation.cause).losesContent === true;

const rounded = (share: number): number => Number(share.toFixed(4));

/** The parent's losses, less what this step has again. */
function stillLost(parent: Parent, { blocks }: Context): [lasting: number, fading: number, Missed[]] {
  let [lasting = 0, fading = 0] = parent.summary.losses ?? [];
  const { added, kept } = parent.alignment;
  const known = kept.reduce((last, [, at]) => Math.max(last, at), 0);
  // A system prompt makes good the loss of another. Other content can recur by chance, though not inside the history.
  const isInstructed = !parent.context.blocks.some(isInstruction) && blocks.some(isInstruction);
  const missed = (parent.summary.losses?.[3] ?? []).filter(([key, cost]) => {
    const isBack =
      (isInstructed && key.startsWith("system ")) ||
      added.some((at) => blocks[at]!.key === key && (cost > 0 || at < known));
    if (isBack && cost === 0) fading = 0;
    else if (isBack) lasting = Math.max(0, 1 - (1 - lasting) / (1 - cost || 1));
    return !isBack;
  });
  return [lasting, fading, missed];
}

/** What the step lost of its parent's blocks, each with its cost and whether it is gone whole. */
function costsOf(
  parent: Parent,
  context: Context,
  weigh: (block: ContextBlock) => Weighed,
): { block: ContextBlock; cost: number; isWhole: boolean }[] {
  const { blocks } = parent.context;
  const { removed, changed } = parent.alignment;
  const content = (block: ContextBlock): boolean => block.kind !== "tool_schema" && block.kind !== "reasoning";
  const isResent = (block: ContextBlock): boolean => !extendsHeldHistory(parent) || block.message === undefined;
  const shares = [
    ...removed.flatMap((at) => (isResent(blocks[at]!) ? { block: blocks[at]!, share: 1 } : [])),
    ...changed.map(([a, b]) => ({
      block: blocks[a]!,
      share: Math.max(0, 1 - context.blocks[b]!.bytes / (blocks[a]!.bytes || 1)),
    })),
  ].filter(({ block }) => content(block));
  let total = blocks.filter(content).reduce((sum, block) => sum + worthOf(weigh(block)), 0);
  return shares.map(({ block, share }) => {
    const cost = lossShareOf(weigh(block), total) * share;
    total -= worthOf(weigh(block)) * share;
    return { block, cost, isWhole: share === 1 };
  });
}

export function lossesOf(
  { parent, context, tags, entering }: StepFacts,
  observations: Observation[],
): Losses | undefined {
  if (!parent || !context || !isSameConversation(parent)) return undefined;
  const [lasting, fading, missed] = stillLost(parent, context);
  const hasLost = observations.some(isLoss);
  // Once something lasting is gone, the first user message that is left is not the task.
  const task =
    hasLost && !parent.summary.losses?.[0]
      ? (firstRequest(parent.context) ?? parent.context.blocks.find(({ role }) => role === "user"))
      : undefined;
  const weigh = (block: ContextBlock): Weighed => ({
    tokenCount: block.tokens ?? 0,
    importance: importanceOf(block, task, tags),
  });
  const lost = hasLost ? costsOf(parent, context, weigh) : [];
  const { grave = [], slight = [] } = Object.groupBy(lost, ({ block }) =>
    !parent.compacted && isLasting(weigh(block)) ? "grave" : "slight",
  );
  for (const { block, cost, isWhole } of grave) if (isWhole && cost > 0) missed.push([block.key, cost]);
  const oldest = slight.find(({ block, isWhole }) => isWhole && block.bytes >= TELLING_BYTES);
  if (oldest && missed.every(([, cost]) => cost > 0)) missed.push([oldest.block.key, 0]);

  // A summary is the first of what is new, and costs only for being shorter than what it stands for.
  const summary = context.blocks[entering[0] ?? -1]?.bytes ?? 0;
  const weight = parent.compacted
    ? SUMMARY_LOSS * Math.max(0, 1 - summary / (sumBytes(lost.map(({ block }) => block)) || 1))
    : 1;
  const [now, passing] = [grave, slight].map((each) => weight * combined(each.map(({ cost }) => cost))) as [
    number,
    number,
  ];
  const added = new Set(entering.map((at) => context.blocks[at]!.message)).size;
  const shares = [
    combined([lasting, now]),
    combined([faded(fading, added), passing]),
    parent.compacted ? 0 : combined([now, passing]),
  ].map((share) => (share < 0.001 ? 0 : rounded(share))) as [number, number, number];
  if (shares.every((share) => share === 0)) return undefined;
  return [...shares, missed.slice(0, MAX_MISSED).map(([key, cost]) => [key, rounded(cost)])];
}
