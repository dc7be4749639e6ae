// The account of a request. A request should be its parent's request, that step's reply, the results of its calls, and
// new input. This says where each block came from, and lists what was expected and is not there. Detectors read it.
import { type Context, type ContextBlock, heldHistoryOf, isConversation } from "../context/context.ts";
import { assistantTurns, isAssistant, isTelling } from "../context/turns.ts";
import { History } from "../lineage/history.ts";
import type { Parent } from "../lineage/parent.ts";
import {
  advancesConversation,
  extendsHeldHistory,
  extendsRequest,
  isSibling,
  sharesHistory,
} from "../lineage/relation.ts";
import { lostBlocks, type ShortenedBlock, shortenedBlocks } from "./losses.ts";
import { findInversion, type Inversion } from "./order.ts";
import { accountForReply, type ReplyAccount } from "./reply.ts";

/**
 * - `carried`: the parent's request had it, whole or in another form.
 * - `reply`: it stands for the parent's reply.
 * - `result`: it is a tool's result that the parent's request did not have.
 * - `produced`: it is the reply of another stored step, such as another agent's.
 * - `unproduced`: it is given as the assistant's, and no stored step replied with it.
 * - `copy`: it repeats a turn that the request holds already, or that the provider holds.
 * - `new`: any other input.
 */
export type Origin = "carried" | "reply" | "result" | "produced" | "unproduced" | "copy" | "new";

export interface Account {
  /** By block index. */
  origins: Origin[];
  /** The indexes of the blocks that the parent did not have, or had with less text in them. */
  entering: number[];
  /** Undefined if the request was not expected to hold the parent's reply. */
  reply: ReplyAccount | undefined;
  /** The parent's blocks that are nowhere in the request. */
  lost: ContextBlock[];
  shortened: ShortenedBlock[];
  inversion: Inversion | undefined;
}

/** For a step whose request cannot be read. */
export const EMPTY_ACCOUNT: Account = {
  origins: [],
  entering: [],
  reply: undefined,
  lost: [],
  shortened: [],
  inversion: undefined,
};

export interface Accounted {
  context: Context;
  at: number;
  parent: Parent | undefined;
  parentReply: ContextBlock[];
  /** Whether steps between the parent and this one may be missing, so that a difference proves nothing. */
  afterGap: boolean;
  history: History;
}

function enteringBlocks({ blocks }: Context, parent: Parent | undefined): number[] {
  if (!parent || extendsHeldHistory(parent) || isSibling(parent)) return [...blocks.keys()];
  const before = parent.context.blocks;
  const grown = parent.alignment.changed
    .filter(([was, now]) => blocks[now]!.kind === "text" && blocks[now]!.bytes > before[was]!.bytes)
    .map(([, now]) => now);
  return [...parent.alignment.added, ...grown].sort((a, b) => a - b);
}

/** An item that no stored reply has may be any of the assistant's turns. */
const hasUnknownItem = ({ held }: Context): boolean => held.some(({ kind }) => kind === "item");

/** Only a whole reply, which had arrived when the next call began, can be expected in it. */
function expectsReply({ context, parent, parentReply, at, afterGap }: Accounted): boolean {
  if (!parent || afterGap || extendsHeldHistory(parent) || !advancesConversation(parent)) return false;
  // A request with none of its conversation is one fault. Any turn that it has instead does not stand for the reply.
  if (parent.isForgotten) return false;
  if (hasUnknownItem(context)) return false;
  const { state, endedAt = at } = parent.summary;
  return state === "ok" && endedAt <= at && parentReply.length > 0;
}

/** A block's content with its call id. A model that makes the same call again gives it another id. */
const identityOf = ({ key, callId }: ContextBlock): string => `${key} ${callId}`;

/** Marks the new blocks that repeat what the model is given anyway. A run of them counts only with an assistant's turn. */
function markCopies(origins: Origin[], blocks: ContextBlock[], originals: ContextBlock[], history: History): void {
  const known = new Set(originals.filter((block) => block.kind !== "reasoning").map(identityOf));
  const isRepeat = (index: number): boolean =>
    origins[index] !== undefined &&
    !["carried", "reply"].includes(origins[index]) &&
    known.has(identityOf(blocks[index]!));
  const repeats = [...blocks.keys()].filter(isRepeat);
  // A user may well say the same thing again, and a tool may return it again. A turn that the model gave once can be there only once.
  const isSurplus = (block: ContextBlock | undefined): boolean =>
    block !== undefined && isAssistant(block) && isTelling(block) && history.timesSaid(block) === 1;
  if (!repeats.some((index) => isSurplus(blocks[index]))) return;
  for (const index of repeats) if (isConversation(blocks[index]!)) origins[index] = "copy";
}

function originsOf({ context, parent, parentReply, history }: Accounted, reply: ReplyAccount | undefined): Origin[] {
  const { blocks } = context;
  const isHeld = extendsHeldHistory(parent);
  const added = parent && sharesHistory(parent) && !isHeld ? new Set(parent.alignment.added) : undefined;
  const replayed = new Set([
    ...(reply?.turn.map((index) => blocks[index]) ?? []),
    ...(reply?.calls.map(({ now }) => now) ?? []),
  ]);
  const origins = blocks.map((block, index): Origin => {
    if (added && !added.has(index)) return "carried";
    if (replayed.has(block)) return "reply";
    if (block.kind === "tool_result") return "result";
    if (!isAssistant(block)) return "new";
    return history.wasProduced(block) ? "produced" : "unproduced";
  });

  if (parent && isHeld) {
    markCopies(origins, blocks, [...parent.context.blocks, ...parentReply], history);
  } else if (reply && origins.includes("produced")) {
    const expected = blocks.filter((_block, index) => origins[index] === "carried" || origins[index] === "reply");
    markCopies(origins, blocks, expected, history);
  }
  return origins;
}

/** Whether what is gone may have moved into a new cache that the provider holds. */
function hasNewCache(context: Context, parent: Parent): boolean {
  const cacheOf = ({ held }: Context): string | undefined => held.find(({ kind }) => kind === "cached_content")?.id;
  return cacheOf(context) !== undefined && cacheOf(context) !== cacheOf(parent.context);
}

/** The lost blocks that the request should have sent again. What the provider holds need not be. */
function shouldBeResent(lost: ContextBlock[], context: Context): ContextBlock[] {
  if (hasUnknownItem(context)) return lost.filter((block) => !isAssistant(block));
  const held = heldHistoryOf(context);
  if (!held) return lost;
  return held.keepsInstructions ? [] : lost.filter((block) => block.message === undefined);
}

export function accountFor(step: Accounted): Account {
  const { context, parent, parentReply, afterGap } = step;
  const { blocks } = context;
  const reply = parent && expectsReply(step) ? accountForReply(parentReply, context, parent.alignment) : undefined;
  const known = { origins: originsOf(step, reply), entering: enteringBlocks(context, parent), reply };
  if (!parent || afterGap || !advancesConversation(parent) || hasNewCache(context, parent)) {
    return { ...known, lost: [], shortened: [], inversion: undefined };
  }
  const isResent = extendsRequest(parent) && !parent.compaction;
  return {
    ...known,
    lost: shouldBeResent(lostBlocks(parent, blocks), context),
    shortened: isResent ? shortenedBlocks(parent, blocks) : [],
    inversion: isResent ? findInversion(parent, blocks, reply, step.history) : undefined,
  };
}

/** The assistant's turns of which no block is accounted for. A last one is the start of an answer, given to the model. */
export function unproducedTurns({ origins }: Account, blocks: ContextBlock[]): number[][] {
  const isUnproduced = (index: number): boolean => origins[index] === "unproduced";
  return assistantTurns(blocks).filter((turn) => turn.every(isUnproduced) && turn.at(-1) !== blocks.length - 1);
}
