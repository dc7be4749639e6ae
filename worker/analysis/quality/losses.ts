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
import { type Context, type ContextBlock, isInstruction, sumBytes } from "../context/context.ts";
import type { Tags } from "../context/tags.ts";
import { TELLING_BYTES } from "../context/turns.ts";
import { traitsOf } from "../findings/catalogue.ts";
import type { Observation } from "../findings/observation.ts";
import { isHarmful } from "../findings/severity.ts";
import type { StepFacts } from "../findings/step-facts.ts";
import type { Parent } from "../lineage/parent.ts";
import { extendsHeldHistory, isSameConversation } from "../lineage/relation.ts";
import type { Losses, MissedBlock } from "./loss-record.ts";

const MAX_MISSED = 8;
/** A smaller share is stored as 0, so that a fading loss comes to an end. */
const LEAST_SHARE = 0.001;

/** Instructions, the first request and tagged content are what a run cannot do without. */
export function importanceOf(block: ContextBlock, task: ContextBlock | undefined, tags: Tags): number {
  if (isInstruction(block) || block === task || tags.in(block).length > 0) return 1;
  return block.role === "user" ? 0.6 : 0.5;
}

const isLoss = (observation: Observation): boolean =>
  isHarmful(observation) && traitsOf(observation.cause).losesContent === true;

const rounded = (share: number): number => Number(share.toFixed(4));

const storedShare = (share: number): number => (share < LEAST_SHARE ? 0 : rounded(share));

/** The inverse of `combined`: the loss that is left when `part` is taken out of `whole`. */
export const lossWithout = (whole: number, part: number): number => Math.max(0, 1 - (1 - whole) / (1 - part || 1));

const standsForFading = ({ cost }: MissedBlock): boolean => cost === 0;

/** The parent's losses, less what this step has again. */
function inheritedLosses(parent: Parent, { blocks }: Context): Omit<Losses, "recent"> {
  const { added, kept } = parent.alignment;
  const lastKept = kept.at(-1)?.[1] ?? 0;
  const regainsInstructions = !parent.context.blocks.some(isInstruction) && blocks.some(isInstruction);
  const isBack = (missed: MissedBlock): boolean => {
    // Any system prompt makes good the loss of another. A block's key starts with its role.
    if (regainsInstructions && missed.key.startsWith("system ")) return true;
    // Ordinary content can recur by chance in a new turn, so it is back only if it is inside the history.
    return added.some((index) => blocks[index]!.key === missed.key && (!standsForFading(missed) || index < lastKept));
  };

  const earlier = parent.summary.losses;
  let lasting = earlier?.lasting ?? 0;
  let fading = earlier?.fading ?? 0;
  const missed: MissedBlock[] = [];
  for (const block of earlier?.missed ?? []) {
    if (!isBack(block)) missed.push(block);
    else if (standsForFading(block)) fading = 0;
    else lasting = lossWithout(lasting, block.cost);
  }
  return { lasting, fading, missed };
}

export const isContent = ({ kind }: ContextBlock): boolean => kind !== "tool_schema" && kind !== "reasoning";

/** The parent's blocks that were removed or edited, each with the fraction of it that is gone. */
function goneBlocks(parent: Parent, context: Context): { block: ContextBlock; fraction: number }[] {
  const { blocks } = parent.context;
  // Messages that the provider holds are not sent again, and are not lost for that.
  const shouldBeResent = (block: ContextBlock): boolean => !extendsHeldHistory(parent) || block.message === undefined;
  const removed = parent.alignment.removed
    .map((index) => ({ block: blocks[index]!, fraction: 1 }))
    .filter(({ block }) => shouldBeResent(block));
  const edited = parent.alignment.changed.map(([before, after]) => {
    const block = blocks[before]!;
    return { block, fraction: Math.max(0, 1 - context.blocks[after]!.bytes / (block.bytes || 1)) };
  });
  return [...removed, ...edited].filter(({ block }) => isContent(block));
}

interface LostBlock {
  block: ContextBlock;
  /** A share of what the context was worth just before this block went. */
  cost: number;
  isWhole: boolean;
  isLasting: boolean;
}

function lostBlocks(parent: Parent, context: Context, { tags, history, lostTask }: StepFacts): LostBlock[] {
  const taskKey = history.taskOf(parent.summary)?.key;
  const task = parent.context.blocks.find(({ key }) => key === taskKey);
  const weigh = (block: ContextBlock): Weighed => ({
    tokenCount: block.tokens ?? 0,
    importance: importanceOf(block, task, tags),
  });
  let worthLeft = parent.context.blocks.filter(isContent).reduce((sum, block) => sum + worthOf(weigh(block)), 0);
  const lost: LostBlock[] = [];
  for (const { block, fraction } of goneBlocks(parent, context)) {
    const weighed = weigh(block);
    lost.push({
      block,
      cost: lossShareOf(weighed, worthLeft) * fraction,
      isWhole: fraction === 1,
      // A summary that keeps the task is taken to keep all that is important.
      isLasting: (!parent.compaction || lostTask !== undefined) && isLasting(weighed),
    });
    worthLeft -= worthOf(weighed) * fraction;
  }
  return lost;
}

/** Adds to `missed` each lasting block that is gone whole, and one other block to stand for all the fading loss. */
function withNewlyMissed(missed: MissedBlock[], lost: LostBlock[]): MissedBlock[] {
  const whole = lost.filter(({ isWhole }) => isWhole);
  const lasting = whole.filter((each) => each.isLasting && each.cost > 0);
  const all = [...missed, ...lasting.map(({ block, cost }) => ({ key: block.key, cost }))];
  const oldestFading = whole.find((each) => !each.isLasting && each.block.bytes >= TELLING_BYTES);
  if (oldestFading && !all.some(standsForFading)) all.push({ key: oldestFading.block.key, cost: 0 });
  return all.slice(0, MAX_MISSED).map(({ key, cost }) => ({ key, cost: rounded(cost) }));
}

/** How much of a loss counts when a summary replaces it. That is less, the longer the summary is. */
function weightAfterSummary(summary: ContextBlock | undefined, lost: LostBlock[]): number {
  const lostBytes = sumBytes(lost.map(({ block }) => block));
  return SUMMARY_LOSS * Math.max(0, 1 - (summary?.bytes ?? 0) / (lostBytes || 1));
}

/** Undefined if the step's conversation lacks nothing. Content counts as lost only if an observation says so. */
export function lossesOf(facts: StepFacts, observations: Observation[]): Losses | undefined {
  const { parent, context, account, lostTask } = facts;
  if (!parent || !context || !isSameConversation(parent)) return undefined;
  const inherited = inheritedLosses(parent, context);
  const lost = observations.some(isLoss) ? lostBlocks(parent, context, facts) : [];
  const newBlocks = account.entering.map((index) => context.blocks[index]!);

  // A summary is the first of the new blocks.
  const weight = parent.compaction && !lostTask ? weightAfterSummary(newBlocks[0], lost) : 1;
  const shareOf = (blocks: LostBlock[]): number => weight * combined(blocks.map(({ cost }) => cost));
  const newLasting = shareOf(lost.filter((each) => each.isLasting));
  const newFading = shareOf(lost.filter((each) => !each.isLasting));
  const newMessages = new Set(newBlocks.map(({ message }) => message)).size;

  const lasting = storedShare(combined([inherited.lasting, newLasting]));
  const fading = storedShare(combined([faded(inherited.fading, newMessages), newFading]));
  const recent = parent.compaction ? 0 : storedShare(combined([newLasting, newFading]));
  if (lasting === 0 && fading === 0 && recent === 0) return undefined;
  return { lasting, fading, recent, missed: withNewlyMissed(inherited.missed, lost) };
}
