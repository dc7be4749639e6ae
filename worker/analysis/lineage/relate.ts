// Says how a request stands to the earlier step that was chosen as its parent.
import { type Context, type ContextBlock, isConversation } from "../context/context.ts";
import { isAssistant, TELLING_BYTES } from "../context/turns.ts";
import { align, type Alignment, endsInNote } from "../diff/align.ts";
import type { Pair } from "../diff/common-keys.ts";
import { findEndCut } from "../text/cuts.ts";
import { findCompaction, type RecentReply } from "./compaction.ts";
import type { Overlap } from "./overlap.ts";
import type { Parent } from "./parent.ts";
import type { Relation } from "./relation.ts";

/** Whether the conversation went on from the end of the earlier step, as opposed to going another way before it. */
function goesOn(earlier: Overlap, after: ContextBlock[], alignment: Alignment): boolean {
  if (earlier.hasReply) return true;
  const before = earlier.context.blocks;
  const newBlocks = alignment.added.filter((index) => isConversation(after[index]!));
  const isAnswered = newBlocks.some((index) => isAssistant(after[index]));
  const end = placeOfEnd(before, after, alignment);
  if (end === undefined) {
    // The last block is gone. That is no other way if it was a note, and what stood before it is still there.
    return isAnswered && endsInNote(before) && alignment.kept.some(([was]) => was === before.length - 2);
  }
  const hasLostTurns = alignment.removed.some((index) => isConversation(before[index]!));
  if (earlier.shared < TELLING_BYTES && hasLostTurns) return false;
  return isAnswered || newBlocks.every((index) => index > end);
}

/** Where the earlier request's last block is now, whole, grown or cut. Undefined if it is gone or was rewritten. */
function placeOfEnd(
  before: ContextBlock[],
  after: ContextBlock[],
  { kept, moved, changed }: Alignment,
): number | undefined {
  const placeIn = (pairs: Pair[]): number | undefined => pairs.find(([was]) => was === before.length - 1)?.[1];
  const edited = placeIn(changed);
  const was = before.at(-1);
  const now = after[edited ?? -1];
  if (!was || !now) return placeIn(kept) ?? placeIn(moved);
  const isSame = was.kind === "tool_result" || now.text.startsWith(was.text) || findEndCut(was.text, now.text);
  return isSame ? edited : undefined;
}

function relationOf(earlier: Overlap, context: Context, alignment: Alignment, isCompacted: boolean): Relation {
  const keptCount = alignment.kept.length;
  if (keptCount === earlier.context.blocks.length && keptCount === context.blocks.length) return "retry";
  return isCompacted || goesOn(earlier, context.blocks, alignment) ? "continuation" : "branch";
}

/** `relation` is given where choosing the parent has settled it already. */
export function relate(earlier: Overlap, context: Context, replies: RecentReply[], relation?: Relation): Parent {
  const { index, summary, context: before } = earlier;
  const alignment = align(before.blocks, context.blocks, summary.replyKeys);
  const fresh = [...alignment.added, ...alignment.changed.map(([, now]) => now)].map((at) => context.blocks[at]!);
  // One block that gives way to another is an edit. The provider's own summary can stand for history that it held.
  const mayBeCompacted = alignment.removed.length > 1 || fresh.some((block) => block.isCompaction);
  const compaction = mayBeCompacted ? findCompaction(fresh, earlier, replies) : undefined;
  return {
    index,
    summary,
    context: before,
    alignment,
    compaction,
    relation: relation ?? relationOf(earlier, context, alignment, compaction !== undefined),
  };
}
