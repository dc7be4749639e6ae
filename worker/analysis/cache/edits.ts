// The edits within one block, and how much of the block a cache could have served but for each of them.
import { diffLines } from "diff";
import type { ContextBlock } from "../context/context.ts";
import { contrast } from "../findings/evidence.ts";
import { commonPrefix, commonSuffix } from "../text/similarity.ts";
import { changedFigures } from "./figures.ts";
import type { PrefixChange } from "./types.ts";

// The work of a diff grows with the length times the edits. Past either bound, all that differs is one hunk.
const MAX_DIFFED_LENGTH = 200_000;
const MAX_DIFFED_LINES = 40;

const MAX_EDITS_IN_BLOCK = 4;
/** An edit of more characters than this is not a clock, a count or an id. */
const VOLATILE_LENGTH = 120;
const LONGEST_WORD = 64;
const SENTENCE_END = ". ";

/** A run of differing lines: where it starts in the two texts, and how long it is in each. */
interface Hunk {
  beforeStart: number;
  beforeLength: number;
  afterStart: number;
  afterLength: number;
}

function hunksOf(before: string, after: string): Hunk[] {
  const head = commonPrefix(before, after);
  const tail = Math.min(commonSuffix(before, after), before.length - head, after.length - head);
  const was = before.slice(head, before.length - tail);
  const now = after.slice(head, after.length - tail);
  const isDiffable = was.length + now.length <= MAX_DIFFED_LENGTH;
  const parts = isDiffable ? diffLines(was, now, { maxEditLength: MAX_DIFFED_LINES }) : undefined;
  if (!parts) return [{ beforeStart: head, beforeLength: was.length, afterStart: head, afterLength: now.length }];

  const hunks: Hunk[] = [];
  let open: Hunk | undefined;
  let beforeAt = head;
  let afterAt = head;
  for (const { value, added, removed } of parts) {
    if (added || removed) {
      if (!open) {
        open = { beforeStart: beforeAt, beforeLength: 0, afterStart: afterAt, afterLength: 0 };
        hunks.push(open);
      }
      if (added) open.afterLength += value.length;
      else open.beforeLength += value.length;
    } else open = undefined;
    if (!added) beforeAt += value.length;
    if (!removed) afterAt += value.length;
  }
  return hunks;
}

interface Edit extends Hunk {
  /** The first character of the later text that differs. */
  start: number;
  /** How many characters the earlier text did not have. */
  newLength: number;
  /** Undefined unless only figures differ. */
  figures: "stamp" | "number" | undefined;
}

/** The characters of `now` that are in sentences that `was` has too. */
function keptSentenceLength(was: string, now: string): number {
  const known = new Set(was.split(SENTENCE_END));
  const kept = now.split(SENTENCE_END).filter((sentence) => known.has(sentence));
  return kept.reduce((sum, sentence) => sum + sentence.length + SENTENCE_END.length, 0);
}

/** `part` of `text`, which starts at `start`, with the rest of the words that it begins and ends in. */
function wordsAround(text: string, start: number, part: string): string {
  const end = start + part.length;
  const lead = text
    .slice(Math.max(0, start - LONGEST_WORD), start)
    .split(/\s/)
    .at(-1);
  const [tail] = text.slice(end, end + LONGEST_WORD).split(/\s/, 1);
  return `${lead}${part}${tail}`;
}

function measureEdit(hunk: Hunk, before: string, after: string): Edit {
  const was = before.slice(hunk.beforeStart, hunk.beforeStart + hunk.beforeLength);
  const now = after.slice(hunk.afterStart, hunk.afterStart + hunk.afterLength);
  const head = commonPrefix(was, now);
  const differing = Math.max(0, now.length - head - commonSuffix(was, now));
  // One long line can hold several small edits. Its unchanged sentences then show how little of it is new.
  const kept = differing > VOLATILE_LENGTH ? keptSentenceLength(was, now) : 0;
  return {
    ...hunk,
    start: hunk.afterStart + head,
    newLength: Math.max(0, differing - kept),
    figures: changedFigures(wordsAround(before, hunk.beforeStart, was), wordsAround(after, hunk.afterStart, now)),
  };
}

export function editsOf(before: ContextBlock, after: ContextBlock): Omit<PrefixChange, "kind" | "how" | "at">[] {
  const edits = hunksOf(before.text, after.text).map((hunk) => measureEdit(hunk, before.text, after.text));
  return edits.slice(0, MAX_EDITS_IN_BLOCK).map((edit, order) => {
    const newFromHere = edits.slice(order).reduce((sum, { newLength }) => sum + newLength, 0);
    const volatile = edit.figures !== undefined && edit.newLength <= VOLATILE_LENGTH;
    return {
      path: after.path,
      ...contrast(before.text, after.text, edit.beforeStart, edit.afterStart),
      reusable: Math.max(0, after.text.length - edit.start - newFromHere),
      volatile,
      isStamp: (volatile && edit.figures === "stamp") || undefined,
    };
  });
}
