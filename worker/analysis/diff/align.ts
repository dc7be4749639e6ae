// Lines up the blocks of two contexts by what they hold, never by where they are.
import { diffArrays } from "diff";
import { type ContextBlock, isConversation, isInstruction } from "../context/context.ts";
import { isPlaceholder } from "../text/cuts.ts";
import { related } from "../text/similarity.ts";

/** Indexes into the earlier context's blocks and the later one's. */
export type Pair = [before: number, after: number];

export interface Alignment {
  kept: Pair[];
  moved: Pair[];
  changed: Pair[];
  removed: number[];
  added: number[];
}

/** Past this many edits the shortest script costs too much, and blocks are matched in order instead. */
const MAX_EDITS = 1000;
/** How many added blocks are tried as the edit of one removed block. */
const LOOK_AHEAD = 8;

function inOrder(before: string[], after: string[]): Pair[] {
  const places = Map.groupBy(after.keys(), (index) => after[index]);
  const pairs: Pair[] = [];
  before.forEach((key, index) => {
    const queue = places.get(key) ?? [];
    while ((queue[0] ?? Infinity) <= (pairs.at(-1)?.[1] ?? -1)) queue.shift();
    if (queue[0] !== undefined) pairs.push([index, queue[0]]);
  });
  return pairs;
}

/** The longest run of keys that both lists have in the same order. */
function commonKeys(before: string[], after: string[]): Pair[] {
  // Keys that only one side has cannot match, and leaving them out keeps the edit script short.
  const shared = (keys: string[], others: Set<string>): number[] =>
    [...keys.keys()].filter((at) => others.has(keys[at]!));
  const [left, right] = [shared(before, new Set(after)), shared(after, new Set(before))];
  const [leftKeys, rightKeys] = [left.map((at) => before[at]!), right.map((at) => after[at]!)];
  const parts = diffArrays(leftKeys, rightKeys, { maxEditLength: MAX_EDITS });
  const pairs = parts ? [] : inOrder(leftKeys, rightKeys);
  let [a, b] = [0, 0];
  for (const { added, removed, count } of parts ?? []) {
    if (!added && !removed) for (let at = 0; at < count; at++) pairs.push([a + at, b + at]);
    if (!added) a += count;
    if (!removed) b += count;
  }
  return pairs.map(([x, y]) => [left[x]!, right[y]!]);
}

/** A result is known by its call too: many calls return "OK", and a placeholder is the same for all. */
const identities = (blocks: ContextBlock[]): string[] =>
  blocks.map((block) => (block.call === undefined ? block.key : block.key + blocks[block.call]!.key));

/** Whether the last block is a note that the agent appends to each call and does not keep, such as the time. */
export function endsInNote(blocks: ContextBlock[]): boolean {
  const [previous, last] = [blocks.at(-2), blocks.at(-1)];
  return last?.kind === "text" && last.role !== "assistant" && (previous?.role === "tool" || previous?.role === "user");
}

class Aligner {
  readonly #before: ContextBlock[];
  readonly #after: ContextBlock[];
  readonly #removed: Set<number>;
  readonly #added: Set<number>;
  readonly #afterOf = new Map<number, number>();
  readonly #pairs: Pick<Alignment, "kept" | "moved" | "changed"> = { kept: [], moved: [], changed: [] };

  constructor(before: ContextBlock[], after: ContextBlock[]) {
    this.#before = before;
    this.#after = after;
    this.#removed = new Set(before.keys());
    this.#added = new Set(after.keys());
  }

  align(replyKeys: string[]): Alignment {
    const [before, after] = [this.#before, this.#after];
    const [beforeIds, afterIds] = [identities(before), identities(after)];
    for (const pair of commonKeys(beforeIds, afterIds)) this.#pair("kept", ...pair);
    const anchors = [...this.#pairs.kept];

    // From the earlier step's reply on, all is new, however much it resembles what was removed.
    const lastKept = anchors.at(-1)?.[1] ?? -1;
    const reply = after.findIndex((block, at) => at > lastKept && replyKeys.includes(block.key));
    const oldEnd = reply < 0 ? after.length : reply;
    const old = (at: number, name: string): string | undefined => (at < oldEnd ? name : undefined);

    this.#pairBy(
      "moved",
      (at) => beforeIds[at],
      (at) => old(at, afterIds[at]!),
    );
    const schemaName = (block: ContextBlock): string | undefined =>
      block.kind === "tool_schema" ? block.name : undefined;
    this.#pairBy(
      "changed",
      (at) => schemaName(before[at]!),
      (at) => schemaName(after[at]!),
    );
    this.#pairInstructions();
    this.#pairResults();
    // A result can outlive its call.
    const resultName = ({ kind, key, callId }: ContextBlock): string | undefined =>
      kind === "tool_result" ? key + callId : undefined;
    this.#pairBy(
      "changed",
      (at) => resultName(before[at]!),
      (at) => (after[at]!.call === undefined ? resultName(after[at]!) : undefined),
    );
    this.#pairNotes();
    let previous: Pair = [-1, -1];
    for (const anchor of [...anchors, [before.length, oldEnd] as Pair]) {
      this.#pairGap(previous, anchor);
      previous = anchor;
    }
    this.#pairResults();

    for (const pairs of Object.values(this.#pairs)) pairs.sort((x, y) => x[1] - y[1]);
    return { ...this.#pairs, removed: [...this.#removed], added: [...this.#added] };
  }

  #pair(how: "kept" | "moved" | "changed", a: number, b: number): void {
    const isSame = this.#before[a]!.key === this.#after[b]!.key;
    this.#pairs[how === "changed" && isSame ? "kept" : how].push([a, b]);
    this.#afterOf.set(a, b);
    this.#removed.delete(a);
    this.#added.delete(b);
  }

  /** Pairs, in order, the blocks left over that go by the same name. */
  #pairBy(how: "moved" | "changed", nameBefore: (at: number) => unknown, nameAfter: (at: number) => unknown): void {
    if (this.#removed.size === 0) return;
    const waiting = Map.groupBy(this.#added, nameAfter);
    waiting.delete(undefined);
    for (const a of this.#removed) {
      const b = waiting.get(nameBefore(a))?.shift();
      if (b !== undefined) this.#pair(how, a, b);
    }
  }

  #pairInstructions(): void {
    const left = (indexes: Set<number>, blocks: ContextBlock[]): number[] =>
      [...indexes].filter((at) => isInstruction(blocks[at]!));
    this.#pairRelated(left(this.#removed, this.#before), left(this.#added, this.#after));
    const added = left(this.#added, this.#after);
    for (const a of left(this.#removed, this.#before).slice(0, added.length)) this.#pair("changed", a, added.shift()!);
  }

  #pairResults(): void {
    this.#pairBy(
      "changed",
      (at) => this.#afterOf.get(this.#before[at]!.call ?? -1),
      (at) => this.#after[at]!.call,
    );
  }

  #pairNotes(): void {
    const [a, b] = [this.#before.length - 1, this.#after.length - 1];
    const areNotes =
      endsInNote(this.#before) && endsInNote(this.#after) && this.#before[a]!.role === this.#after[b]!.role;
    if (areNotes && this.#removed.has(a) && this.#added.has(b)) this.#pair("changed", a, b);
  }

  /** Pairs the edits between two neighbouring anchors. */
  #pairGap([fromA, fromB]: Pair, [toA, toB]: Pair): void {
    const between = (from: number, to: number, left: Set<number>, blocks: ContextBlock[]): number[] =>
      Array.from({ length: Math.max(0, to - from - 1) }, (_, at) => from + 1 + at).filter(
        (at) => left.has(at) && isConversation(blocks[at]!),
      );
    const removed = between(fromA, toA, this.#removed, this.#before);
    if (removed.length === 0) return;
    const added = between(fromB, toB, this.#added, this.#after);
    // One note in place of many messages is a drop. Only one for one is a placeholder.
    this.#pairRelated(
      removed,
      added,
      removed.length === added.length || (removed.length === 1 && toA === this.#before.length),
    );
  }

  #pairRelated(removed: number[], added: number[], oneForOne = false): void {
    let next = 0;
    for (const a of removed) {
      const was = this.#before[a]!;
      const found = added.slice(next, next + LOOK_AHEAD).findIndex((b, ahead) => {
        const now = this.#after[b]!;
        if (now.role !== was.role) return false;
        const standsIn = oneForOne && ahead === 0 && now.bytes < was.bytes && isPlaceholder(now.text);
        if (was.kind === "media") return standsIn;
        // A result whose call is there is paired through that call.
        if (now.kind !== was.kind || now.name !== was.name || (was.call !== undefined && now.call !== undefined))
          return false;
        const hasOtherId = was.callId !== now.callId && was.kind === "tool_call" && !oneForOne;
        return standsIn || (!hasOtherId && (now.key === was.key || related(was.text, now.text)));
      });
      if (found < 0) continue;
      this.#pair("changed", a, added[next + found]!);
      next += found + 1;
    }
  }
}

/** `replyKeys` are the keys of the earlier step's reply, where that is known. */
export const align = (before: ContextBlock[], after: ContextBlock[], replyKeys: string[] = []): Alignment =>
  new Aligner(before, after).align(replyKeys);
