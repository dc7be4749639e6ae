// The difference between two texts, word by word.
import { diffWordsWithSpace } from "diff";
import { formatNumber } from "../../numbers.ts";
import { characterStart, clip, excerpt } from "../../text.ts";
import { commonPrefix, commonSuffix } from "../text/similarity.ts";

/** How many unchanged characters are shown on each side of a change. */
const AROUND = 40;
const CHANGE_LENGTH = 200;
const TOTAL_LENGTH = 1000;
// The work grows with the length times the edits, so both are bounded. A Worker's clock stands still while it computes.
const DIFFED_LENGTH = 40_000;
const MAX_EDITS = 200;

const shorten = (text: string): string =>
  text.length <= CHANGE_LENGTH ? text : `${clip(text, CHANGE_LENGTH)}(${formatNumber(text.length)} characters)`;

export interface DiffPart {
  change: "same" | "removed" | "added";
  text: string;
}

/** How many characters the texts share at each end, cut back so that neither end splits a word or a character. */
function sharedEnds(before: string, after: string): { head: number; tail: number } {
  const splitsWord = (at: number): boolean => /^[\p{L}\p{N}]{2}$/u.test(before.slice(at - 1, at + 1));

  let head = characterStart(before, commonPrefix(before, after));
  const earliest = Math.max(0, head - AROUND);
  while (head > earliest && splitsWord(head)) head--;

  let end = before.length - Math.min(commonSuffix(before, after), before.length - head, after.length - head);
  if (characterStart(before, end) !== end) end++;
  const latest = Math.min(before.length, end + AROUND);
  while (end > head && end < latest && splitsWord(end)) end++;
  return { head, tail: before.length - end };
}

/** Texts that are too long or too different to compare are shown as one removed and the other added. */
function wordParts(before: string, after: string): DiffPart[] {
  const isDiffable = before.length + after.length <= DIFFED_LENGTH;
  const words = isDiffable ? diffWordsWithSpace(before, after, { maxEditLength: MAX_EDITS }) : undefined;
  if (!words)
    return [
      { change: "removed", text: before },
      { change: "added", text: after },
    ];
  return words.map(({ value: text, added, removed }) => {
    if (added) return { change: "added", text };
    return { change: removed ? "removed" : "same", text };
  });
}

/** Both texts in full, word by word. The first and the last part are what they share at each end, and may be empty. */
export function diffParts(before: string, after: string): DiffPart[] {
  const { head, tail } = sharedEnds(before, after);
  const middle = wordParts(before.slice(head, before.length - tail), after.slice(head, after.length - tail));
  return [
    { change: "same", text: before.slice(0, head) },
    ...middle.filter(({ text }) => text !== ""),
    { change: "same", text: before.slice(before.length - tail) },
  ];
}

function showPart({ change, text }: DiffPart): string {
  if (change === "added") return `{+${shorten(text)}+}`;
  if (change === "removed") return `[-${shorten(text)}-]`;
  if (text.length <= 2 * AROUND) return text;
  return clip(text, AROUND) + text.slice(characterStart(text, text.length - AROUND));
}

/** Edits that only spaces keep apart become one, so that a rewritten sentence reads as the old one and then the new. */
function joinNeighbours(parts: DiffPart[]): DiffPart[] {
  const joined: DiffPart[] = [];
  let was = "";
  let now = "";
  for (const [index, part] of parts.entries()) {
    const isBetweenEdits = index > 0 && index < parts.length - 1 && part.text.trim() === "";
    if (part.change !== "same" || isBetweenEdits) {
      if (part.change !== "added") was += part.text;
      if (part.change !== "removed") now += part.text;
      continue;
    }
    if (was !== "") joined.push({ change: "removed", text: was });
    if (now !== "") joined.push({ change: "added", text: now });
    joined.push(part);
    was = "";
    now = "";
  }
  return joined;
}

function showParts(parts: DiffPart[]): string {
  const head = parts[0]!.text;
  const tail = parts.at(-1)!.text;
  const middle = parts.slice(1, -1).map(showPart).join("");
  return clip(excerpt(head, head.length - AROUND, AROUND + 1) + middle + clip(tail, AROUND), TOTAL_LENGTH);
}

/** The edit in one line of text, as `same [-removed-]{+added+} same`, with long stretches left out. */
export const inlineDiff = (before: string, after: string): string => showParts(diffParts(before, after));

/** As `inlineDiff`, for text that a person has reworded. */
export const proseDiff = (before: string, after: string): string => showParts(joinNeighbours(diffParts(before, after)));
