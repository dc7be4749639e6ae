// What the parent's request had, and the next one lacks or has in part.
import { type ContextBlock, isInstruction } from "../context/context.ts";
import { isCall, TELLING_BYTES } from "../context/turns.ts";
import { endsInNote } from "../diff/align.ts";
import type { Parent } from "../lineage/parent.ts";
import { type Cut, findEndCut, findLooseCut, isPlaceholder } from "../text/cuts.ts";
import { squash } from "../tools/result-match.ts";
import { isPromptWithoutContext, isUnwrapped } from "./single-use.ts";

/** How many removed blocks are looked for inside other blocks. */
const MAX_SEARCHES = 64;

/** The removed blocks whose text is nowhere: an agent may join messages, or move its instructions into one. */
export function lostBlocks({ context, alignment }: Parent, after: ContextBlock[]): ContextBlock[] {
  const before = context.blocks;
  const fresh = [...alignment.added, ...alignment.changed.map(([, now]) => now)].map((index) => after[index]!);
  const instructionKeys = new Set(after.filter(isInstruction).map((block) => block.key));
  // A note that ends each request, such as the time, is not meant to be kept.
  const last = before.at(-1);
  const isNoteDropped = endsInNote(before) && (last?.role === "system" || before.at(-2)?.role === "tool");

  function isLost(block: ContextBlock, order: number): boolean {
    // Providers discard earlier reasoning themselves, and offering other tools loses no content.
    if (block.kind === "reasoning" || block.kind === "tool_schema" || instructionKeys.has(block.key)) return false;
    if (block === last && isNoteDropped) return false;
    const text = block.text.trim();
    if (block.kind === "text" && text === "") return false;
    if (order >= MAX_SEARCHES || isCall(block) || block.bytes < TELLING_BYTES) return true;
    return !fresh.some((other) => other.key !== block.key && other.kind === "text" && other.text.includes(text));
  }
  return alignment.removed.map((index) => before[index]!).filter(isLost);
}

export interface Shortening {
  cut: Cut;
  /** The share of the text that is gone, from 0 to 1. */
  lostShare: number;
}

const PLACEHOLDER: Cut = { strategy: "placeholder", kept: 0, marked: true };

function findCut(before: string, after: string, isResult: boolean): Cut | undefined {
  const cut = findEndCut(before, after) ?? findLooseCut(before, after);
  if (cut || !isResult) return cut;
  // A placeholder can be longer than a short result.
  if (isPlaceholder(after) && !isPlaceholder(before)) return PLACEHOLDER;
  return after.length <= before.length / 2 ? { strategy: "unknown", kept: 0, marked: false } : undefined;
}

/** Whether `now` is the start of `was`, and stops in the middle of a word or a sentence. */
export const stopsMidway = (was: string, now: string): boolean =>
  was.startsWith(now) && /^[\p{L}\p{N}][\p{L}\p{N} ]/u.test(was.slice(now.length - 1));

/** How an edited block was cut. Undefined for an edit that merely makes a text shorter. */
export function shorteningOf(was: ContextBlock, now: ContextBlock): Shortening | undefined {
  if (was.kind === "media") return { cut: PLACEHOLDER, lostShare: 1 };
  const before = squash(was.text);
  const after = squash(now.text);
  if (after.includes(before)) return undefined;
  const isResult = was.kind === "tool_result";
  const cut = findCut(before, after, isResult);
  if (!cut) return undefined;
  const shortening = { cut, lostShare: 1 - cut.kept / before.length };
  if (cut.marked) return shortening;
  if (before.length - cut.kept < TELLING_BYTES) return undefined;
  // Instructions gain and lose whole sections by design. A cut by length ends inside a word, or takes most.
  if (isInstruction(was))
    return stopsMidway(was.text, now.text) || shortening.lostShare >= 0.5 ? shortening : undefined;
  const isEndCut = cut.strategy === "tail-cut" || cut.strategy === "head-cut";
  return isResult || isEndCut || shortening.lostShare >= 0.15 ? shortening : undefined;
}

export interface ShortenedBlock extends Shortening {
  was: ContextBlock;
  now: ContextBlock;
  /** Set if all that went is a wrapper which goes around the newest message only, or context for one question. */
  isSingleUse: boolean;
}

export function shortenedBlocks(parent: Parent, after: ContextBlock[]): ShortenedBlock[] {
  const { context, alignment } = parent;
  const before = context.blocks;
  const newest = after.at(-1);
  return alignment.changed.flatMap(([from, to]): ShortenedBlock[] => {
    const was = before[from]!;
    const now = after[to]!;
    const wasLast = from === before.length - 1;
    const isNextNote = wasLast && now === newest && to > from && endsInNote(before);
    if (isNextNote || was.kind === "tool_schema" || was.kind === "reasoning") return [];
    const shortening = shorteningOf(was, now);
    if (!shortening) return [];
    const isSingleUse = (wasLast && isUnwrapped(was, now, newest ?? now)) || isPromptWithoutContext(was, now, parent);
    return [{ ...shortening, was, now, isSingleUse }];
  });
}
