// Lines up the blocks of two contexts by what they hold, never by where they are.
import { type ContextBlock, isConversation, isInstruction } from "../context/context.ts";
import { isPlaceholder } from "../text/cuts.ts";
import { related } from "../text/similarity.ts";
import { commonKeys, type Pair } from "./common-keys.ts";

export type { Pair };

/** Every block of both contexts is in exactly one of these, by its index. Pairs are in the later context's order. */
export interface Alignment {
  kept: Pair[];
  moved: Pair[];
  changed: Pair[];
  removed: number[];
  added: number[];
}

/** How many added blocks are tried as the edit of one removed block. */
const LOOK_AHEAD = 8;

/** A result is known by its call too: many calls return "OK", and a placeholder is the same for all. */
const identities = (blocks: ContextBlock[]): string[] =>
  blocks.map((block) => (block.call === undefined ? block.key : block.key + blocks[block.call]!.key));

/** Whether the last block is a note that the agent appends to each call and does not keep, such as the time. */
export function endsInNote(blocks: ContextBlock[]): boolean {
  const last = blocks.at(-1);
  const previous = blocks.at(-2);
  return last?.kind === "text" && last.role !== "assistant" && (previous?.role === "tool" || previous?.role === "user");
}

/**
 * Whether `now` is what became of `was`. `isOneForOne` is whether as many blocks came as went, and `isNextInLine` whether
 * `now` is the first of those that is still free.
 */
function isEditOf(was: ContextBlock, now: ContextBlock, isOneForOne: boolean, isNextInLine: boolean): boolean {
  if (now.role !== was.role) return false;
  const standsIn = isOneForOne && isNextInLine && now.bytes < was.bytes && isPlaceholder(now.text);
  if (was.kind === "media") return standsIn;
  if (now.kind !== was.kind || now.name !== was.name) return false;
  // A result whose call is there is paired through that call.
  if (was.call !== undefined && now.call !== undefined) return false;
  if (standsIn) return true;
  const isAnotherCall = was.kind === "tool_call" && was.callId !== now.callId && !isOneForOne;
  return !isAnotherCall && (now.key === was.key || related(was.text, now.text));
}

/** One context's blocks, and the indexes of those that have no partner yet. */
class Side {
  readonly blocks: ContextBlock[];
  readonly unpaired: Set<number>;

  constructor(blocks: ContextBlock[]) {
    this.blocks = blocks;
    this.unpaired = new Set(blocks.keys());
  }

  block(index: number): ContextBlock {
    return this.blocks[index]!;
  }

  unpairedInstructions(): number[] {
    return [...this.unpaired].filter((index) => isInstruction(this.block(index)));
  }

  /** Neither bound is included. */
  unpairedConversationBetween(from: number, to: number): number[] {
    const indexes: number[] = [];
    for (let index = from + 1; index < to; index++) {
      if (this.unpaired.has(index) && isConversation(this.block(index))) indexes.push(index);
    }
    return indexes;
  }
}

/** What a block must share with its partner. A block for which this is undefined is not paired. */
type NameOf = (block: ContextBlock, index: number) => string | number | undefined;

/** Pairs blocks in passes, from the most certain evidence to the least. Each pass takes what the earlier ones left. */
class Aligner {
  readonly #before: Side;
  readonly #after: Side;
  /** For each paired block of the earlier context: its partner's index. */
  readonly #partners = new Map<number, number>();
  readonly #pairs: Pick<Alignment, "kept" | "moved" | "changed"> = { kept: [], moved: [], changed: [] };

  constructor(before: ContextBlock[], after: ContextBlock[]) {
    this.#before = new Side(before);
    this.#after = new Side(after);
  }

  align(replyKeys: string[]): Alignment {
    const beforeIds = identities(this.#before.blocks);
    const afterIds = identities(this.#after.blocks);
    const anchors = commonKeys(beforeIds, afterIds);
    for (const [before, after] of anchors) this.#pair("kept", before, after);

    const newFrom = this.#startOfNewTurns(anchors, replyKeys);
    this.#pairByName(
      "moved",
      (_, index) => beforeIds[index],
      (_, index) => (index < newFrom ? afterIds[index] : undefined),
    );
    this.#pairSchemas();
    this.#pairInstructions();
    this.#pairResultsByCall();
    this.#pairResultsThatLostTheirCall();
    this.#pairNotes();
    this.#pairBetweenAnchors([...anchors, [beforeIds.length, newFrom]]);
    // That pass may have paired more calls, whose results can follow them.
    this.#pairResultsByCall();

    for (const pairs of Object.values(this.#pairs)) pairs.sort(([, a], [, b]) => a - b);
    return { ...this.#pairs, removed: [...this.#before.unpaired], added: [...this.#after.unpaired] };
  }

  /** From the earlier step's reply on, all is new, however much it resembles what was removed. */
  #startOfNewTurns(anchors: Pair[], replyKeys: string[]): number {
    const { blocks } = this.#after;
    const lastKept = anchors.at(-1)?.[1] ?? -1;
    const reply = blocks.findIndex((block, index) => index > lastKept && replyKeys.includes(block.key));
    return reply < 0 ? blocks.length : reply;
  }

  #pair(how: "kept" | "moved" | "changed", before: number, after: number): void {
    // A pass that looks for edits can find a block whose own content is the same, such as the result of an edited call.
    const isUnedited = how === "changed" && this.#before.block(before).key === this.#after.block(after).key;
    this.#pairs[isUnedited ? "kept" : how].push([before, after]);
    this.#partners.set(before, after);
    this.#before.unpaired.delete(before);
    this.#after.unpaired.delete(after);
  }

  /** Pairs, in order, the blocks that go by the same name. */
  #pairByName(how: "moved" | "changed", nameBefore: NameOf, nameAfter: NameOf): void {
    if (this.#before.unpaired.size === 0) return;
    const waiting = Map.groupBy(this.#after.unpaired, (index) => nameAfter(this.#after.block(index), index));
    waiting.delete(undefined);
    for (const before of this.#before.unpaired) {
      const after = waiting.get(nameBefore(this.#before.block(before), before))?.shift();
      if (after !== undefined) this.#pair(how, before, after);
    }
  }

  #pairSchemas(): void {
    const toolName: NameOf = ({ kind, name }) => (kind === "tool_schema" ? name : undefined);
    this.#pairByName("changed", toolName, toolName);
  }

  /** Instructions that resemble each other are paired first, and the rest in order. */
  #pairInstructions(): void {
    this.#pairEdits(this.#before.unpairedInstructions(), this.#after.unpairedInstructions(), false);
    const added = this.#after.unpairedInstructions();
    for (const [order, before] of this.#before.unpairedInstructions().entries()) {
      const after = added[order];
      if (after !== undefined) this.#pair("changed", before, after);
    }
  }

  #pairResultsByCall(): void {
    this.#pairByName(
      "changed",
      ({ call }) => (call === undefined ? undefined : this.#partners.get(call)),
      ({ call }) => call,
    );
  }

  #pairResultsThatLostTheirCall(): void {
    const contentAndId = ({ kind, key, callId }: ContextBlock): string | undefined =>
      kind === "tool_result" ? key + callId : undefined;
    this.#pairByName("changed", contentAndId, (block) => (block.call === undefined ? contentAndId(block) : undefined));
  }

  #pairNotes(): void {
    if (!endsInNote(this.#before.blocks) || !endsInNote(this.#after.blocks)) return;
    const before = this.#before.blocks.length - 1;
    const after = this.#after.blocks.length - 1;
    const areUnpaired = this.#before.unpaired.has(before) && this.#after.unpaired.has(after);
    if (areUnpaired && this.#before.block(before).role === this.#after.block(after).role)
      this.#pair("changed", before, after);
  }

  /** An edited block stays between the same two unchanged neighbours, so edits are looked for only there. */
  #pairBetweenAnchors(anchors: Pair[]): void {
    for (const [order, [toBefore, toAfter]] of anchors.entries()) {
      const [fromBefore, fromAfter] = anchors[order - 1] ?? [-1, -1];
      const removed = this.#before.unpairedConversationBetween(fromBefore, toBefore);
      if (removed.length === 0) continue;
      const added = this.#after.unpairedConversationBetween(fromAfter, toAfter);
      // One note in place of many messages is a drop, and only one for one is a placeholder. The last gap can hold new
      // turns too, so there a single block that went is enough.
      const isLastGap = order === anchors.length - 1;
      this.#pairEdits(removed, added, removed.length === added.length || (removed.length === 1 && isLastGap));
    }
  }

  /** Pairs each removed block with the first added one that is an edit of it, keeping their order. */
  #pairEdits(removed: number[], added: number[], isOneForOne: boolean): void {
    let next = 0;
    for (const before of removed) {
      const was = this.#before.block(before);
      const candidates = added.slice(next, next + LOOK_AHEAD);
      const found = candidates.findIndex((after, order) =>
        isEditOf(was, this.#after.block(after), isOneForOne, order === 0),
      );
      if (found < 0) continue;
      this.#pair("changed", before, candidates[found]!);
      next += found + 1;
    }
  }
}

/** `replyKeys` are the keys of the earlier step's reply, where that is known. */
export const align = (before: ContextBlock[], after: ContextBlock[], replyKeys: string[] = []): Alignment =>
  new Aligner(before, after).align(replyKeys);
