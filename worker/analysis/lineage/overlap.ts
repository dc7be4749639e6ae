// How much of an earlier step a request holds.
import { type Context, type ContextBlock, isConversation } from "../context/context.ts";
import { assistantTurns, isCall, isTelling, TELLING_BYTES } from "../context/turns.ts";
import type { EarlierStep } from "./parent.ts";

export interface Overlap extends EarlierStep {
  /** Bytes of the earlier step's conversation and reply that the request holds, and of its conversation that it lacks. */
  shared: number;
  lost: number;
  /** Whether the request holds the earlier step's reply, and that reply is more than could be there by chance. */
  hasReply: boolean;
  /** Whether the request holds the last block that the earlier step sent. */
  hasEnd: boolean;
}

export function overlapOf(earlier: EarlierStep, { blocks }: Context): Overlap {
  // Each block of the request accounts for one earlier block only.
  const unmatched = Map.groupBy(blocks.filter(isConversation), (block) => block.key);
  const take = (key: string): ContextBlock | undefined => unmatched.get(key)?.pop();
  // Some programs keep a whole conversation in one message, which grows with each turn.
  const hasGrown = (was: ContextBlock): boolean =>
    was.bytes >= TELLING_BYTES && blocks.some((now) => now.role === was.role && now.text.startsWith(was.text));

  const overlap = { ...earlier, shared: 0, lost: 0, hasReply: false, hasEnd: false };
  const conversation = earlier.context.blocks.filter(isConversation);
  for (const block of conversation) {
    const isLast = block === conversation.at(-1);
    const isThere = take(block.key) !== undefined || (isLast && hasGrown(block));
    // The extra byte makes an empty block count.
    if (isThere) overlap.shared += block.bytes + 1;
    else overlap.lost += block.bytes + 1;
    if (isLast) overlap.hasEnd = isThere;
  }
  for (const key of earlier.summary.replyKeys ?? []) {
    const block = take(key);
    if (!block) continue;
    overlap.shared += block.bytes + 1;
    if (isTelling(block)) overlap.hasReply = true;
  }
  return overlap;
}

/** Whether the assistant's last turn in the request is the earlier step's reply. */
export function endsInReplyOf({ summary }: EarlierStep, { blocks }: Context): boolean {
  const lastTurn = assistantTurns(blocks).at(-1) ?? [];
  const said = lastTurn.map((index) => blocks[index]!).filter((block) => block.kind !== "reasoning");
  const calls = said.filter(isCall);
  // Programs often leave out the words that came with a call, so the calls decide where there are any.
  const deciding = calls.length > 0 ? calls : said;
  return deciding.length > 0 && deciding.every((block) => summary.replyKeys?.includes(block.key));
}

/** Whether the request has all of the earlier step's conversation, and exactly one more turn of the assistant's. */
export const addsOneTurn = ({ context: before, lost, shared }: Overlap, { blocks }: Context): boolean =>
  lost === 0 && shared > 0 && assistantTurns(blocks).length === assistantTurns(before.blocks).length + 1;
