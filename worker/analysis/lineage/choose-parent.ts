// Chooses, among earlier steps that have been read, the one that a step continues.
import { type Context, type ContextBlock, isConversation, isInstruction } from "../context/context.ts";
import { align, type Alignment, endsInNote } from "../diff/align.ts";
import { findEndCut } from "../text/cuts.ts";
import { related } from "../text/similarity.ts";
import type { EarlierStep, Parent } from "./parent.ts";
import { isRetry, type Relation } from "./relation.ts";

/** Less than this, such as "Yes", is shared by chance. */
export const TELLING_BYTES = 20;

const SUMMARY_CUE =
  /<summary>|\bsummary of (the |our |this )?(\w+ )?(conversation|chat|session|history|messages|work|progress)|\b(conversation|chat|session|history|context) (summary|so far|was (summari[sz]ed|compacted))|\b(previous|earlier|prior) (conversation|context|messages) (summary|(was|were) summari[sz]ed)|continued from a previous conversation|^\W*summary( so far)?\W*:/i;

const isSummary = (block: ContextBlock): boolean =>
  block.kind === "text" ? SUMMARY_CUE.test(block.text.slice(0, 400)) : block.isCompaction === true;

const firstInstruction = ({ blocks }: Context): string | undefined => blocks.find(isInstruction)?.text;
const turnsIn = ({ blocks }: Context): number =>
  blocks.filter((block, at) => block.role === "assistant" && blocks[at - 1]?.role !== "assistant").length;
const hasTools = ({ blocks }: Context): boolean => blocks[0]?.kind === "tool_schema";

const ABOUT_CHAT =
  /\b(this|the|our)( above| preceding| whole)? (conversation|chat|transcript|dialogue)\b|\ba (\w+ )?title\b/i;

/** A call that quotes a conversation to title or judge it differs from one that lost its prompt only in its words. */
const asksAboutChat = ({ blocks }: Context): boolean =>
  blocks.at(-1)?.role === "user" && blocks.at(-1)!.text.length < 1000 && ABOUT_CHAT.test(blocks.at(-1)!.text);

/** Whether two calls do the same job. One that has other instructions is a side call, whatever history it quotes. */
function doSameJob(a: Context, b: Context): boolean {
  const [first, second] = [firstInstruction(a), firstInstruction(b)];
  if (first === second) return true;
  if (first === undefined || second === undefined)
    return a.model === b.model && hasTools(a) === hasTools(b) && !asksAboutChat(a) && !asksAboutChat(b);
  const keys = new Set(a.blocks.filter(isInstruction).map((block) => block.key));
  return b.blocks.some((block) => keys.has(block.key)) || related(first, second);
}

interface Overlap extends EarlierStep {
  shared: number;
  lost: number;
  /** Whether the current context holds the earlier step's reply, or else its last block. */
  hasReply: boolean;
  hasEnd: boolean;
}

function overlap(earlier: EarlierStep, { blocks }: Context): Overlap {
  const unmatched = Map.groupBy(blocks.filter(isConversation), (block) => block.key);
  const take = (key: string): ContextBlock | undefined => unmatched.get(key)?.pop();
  const result = { ...earlier, shared: 0, lost: 0, hasReply: false, hasEnd: false };
  const history = earlier.context.blocks.filter(isConversation);
  for (const block of history) {
    const hasGrown = (now: ContextBlock): boolean => now.role === block.role && now.text.startsWith(block.text);
    result.hasEnd =
      take(block.key) !== undefined ||
      (block === history.at(-1) && block.bytes >= TELLING_BYTES && blocks.some(hasGrown));
    result[result.hasEnd ? "shared" : "lost"] += block.bytes + 1;
  }
  for (const block of (earlier.summary.replyKeys ?? []).map(take)) {
    if (!block) continue;
    result.shared += block.bytes + 1;
    result.hasReply ||= block.kind === "tool_call" || block.bytes >= TELLING_BYTES;
  }
  return result;
}

/** Whatever its instructions, a call with the same tools, the whole history and the reply is the next of its run. */
function takesOver({ context: before, hasReply, lost }: Overlap, context: Context): boolean {
  const tools = ({ blocks }: Context): string =>
    blocks
      .flatMap((block) => (block.kind === "tool_schema" ? block.key : []))
      .sort()
      .join();
  return hasReply && lost === 0 && hasTools(context) && tools(before) === tools(context) && !endsInNote(context.blocks);
}

/** Whether the conversation went on from the end of the earlier step, as opposed to going another way before it. */
function goesOn(
  { context: { blocks: before }, hasReply, shared }: Overlap,
  after: ContextBlock[],
  alignment: Alignment,
): boolean {
  if (hasReply) return true;
  const last = before.length - 1;
  const { kept, moved, changed, added } = alignment;
  const edit = changed.find(([a]) => a === last);
  const [was, now] = [before[last], after[edit?.[1] ?? -1]];
  const isStillThere =
    was && now && (was.kind === "tool_result" || now.text.startsWith(was.text) || findEndCut(was.text, now.text));
  const end = isStillThere ? edit : [...kept, ...moved].find(([a]) => a === last);
  const newTurns = added.filter((at) => isConversation(after[at]!));
  const answered = newTurns.some((at) => after[at]!.role === "assistant");
  if (!end) return answered && endsInNote(before) && kept.some(([a]) => a === last - 1);
  if (shared < TELLING_BYTES && alignment.removed.some((at) => isConversation(before[at]!))) return false;
  return newTurns.length === 0 || answered || newTurns.every((at) => at > end[1]);
}

function relate(earlier: Overlap, context: Context, relation?: Relation): Parent {
  const { index, summary, context: before } = earlier;
  const alignment = align(before.blocks, context.blocks, summary.replyKeys);
  const { kept, added, removed } = alignment;
  const isRepeat = kept.length === before.blocks.length && kept.length === context.blocks.length;
  const compacted =
    removed.length > 1 &&
    [...added, ...alignment.changed.map(([, b]) => b)].some((at) => isSummary(context.blocks[at]!));
  relation ??= isRepeat ? "retry" : compacted || goesOn(earlier, context.blocks, alignment) ? "continuation" : "branch";
  return { index, summary, context: before, relation, alignment, compacted };
}

/** `latest` as the parent, if `context` has all its conversation and its reply as the last. No other step need then be read. */
export function plainParent(context: Context, latest: EarlierStep): Parent | undefined {
  const found = overlap(latest, context);
  const lastSaid = context.blocks.findLast((block) => block.role === "assistant")?.key ?? "";
  const isPlain =
    latest.summary.replyKeys?.includes(lastSaid) &&
    found.hasReply &&
    found.lost === 0 &&
    context.held.length === 0 &&
    doSameJob(latest.context, context);
  return isPlain ? relate(found, context) : undefined;
}

/** `candidates` are earlier steps of the same agent. `descends` says whether one step leads back to another. */
export function chooseParent(
  context: Context,
  candidates: EarlierStep[],
  descends: (step: number, from: number) => boolean,
): Parent | undefined {
  const overlaps = candidates.map((each) => overlap(each, context)).sort((a, b) => b.index - a.index);
  const heldId = context.held.find((each) => each.kind === "previous_response" || each.kind === "conversation")?.id;
  if (heldId !== undefined) {
    const source = overlaps.find((each) => each.summary.heldAs?.includes(heldId));
    return source && relate(source, context, "held");
  }

  const peers = overlaps.filter((each) => doSameJob(each.context, context) || takesOver(each, context));
  const [latest] = peers;
  if (!latest) {
    // A hand-over to other instructions, or a side call. Either takes what it wants of the history.
    const source = overlaps.find((each) => each.hasReply);
    return source && relate(source, context, "branch");
  }
  // The sort is stable, so the latest wins a tie.
  let best = peers.toSorted((a, b) => b.shared - a.shared || a.lost - b.lost)[0]!;
  // A step that lost history for one call shares less than its parent does, and is still the one continued.
  const from = best;
  best =
    peers.find(
      (each) =>
        each.index > from.index &&
        (each.hasReply || each.hasEnd) &&
        each.shared > 0 &&
        descends(each.index, from.index) &&
        !(from.hasReply && isRetry(each.summary)),
    ) ?? best;

  // A run that starts again can repeat an old call and get another result. It goes on from the new start.
  // So does one of several workers that begin alike.
  const isExtended = (each: Overlap): boolean =>
    each.lost === 0 &&
    each.shared > 0 &&
    (each.hasReply || each === latest) &&
    turnsIn(context) === turnsIn(each.context) + 1;
  if (best.lost > 0) best = peers.find(isExtended) ?? best;

  // After a compaction little or nothing is shared, and what tells is the summary.
  if (!best.hasReply || best !== latest) {
    const known = new Set([best, latest].flatMap((each) => each.context.blocks.map((block) => block.key)));
    const isNewSummary = (block: ContextBlock): boolean => !known.has(block.key) && isSummary(block);
    const hadDialogue = latest.context.blocks.some((block) => block.role === "assistant" && latest.lost > 0);
    const isOwnLine = best.shared === 0 || best === latest || descends(latest.index, best.index);
    if (hadDialogue && isOwnLine && context.blocks.some(isNewSummary)) return relate(latest, context);
  }
  return best.shared > 0 ? relate(best, context) : relate(latest, context, "sibling");
}
