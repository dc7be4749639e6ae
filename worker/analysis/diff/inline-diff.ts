import { diffWordsWithSpace } from "diff";
import { characterStart, clip, excerpt, formatNumber } from "../../text.ts";
import { commonPrefix, commonSuffix } from "../text/similarity.ts";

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

/** Both texts in full, word by word. The first and the last part are what they share at each end, and may be empty. */
export function diffParts(before: string, after: string): DiffPart[] {
  const isInWord = (at: number): boolean => /^[\p{L}\p{N}]{2}$/u.test(before.slice(at - 1, at + 1));
  let head = characterStart(before, commonPrefix(before, after));
  for (let back = 0; back < AROUND && head > 0 && isInWord(head); back++) head--;
  let end = before.length - Math.min(commonSuffix(before, after), before.length - head, after.length - head);
  if (characterStart(before, end) !== end) end++;
  for (let on = 0; on < AROUND && end > head && end < before.length && isInWord(end); on++) end++;

  const [was, now] = [before.slice(head, end), after.slice(head, after.length - (before.length - end))];
  const words = was.length + now.length <= DIFFED_LENGTH && diffWordsWithSpace(was, now, { maxEditLength: MAX_EDITS });
  const parts = words || [
    { value: was, removed: true, added: false },
    { value: now, removed: false, added: true },
  ];
  const middle = parts.flatMap(({ value: text, added, removed }): DiffPart[] =>
    text === "" ? [] : [{ change: added ? "added" : removed ? "removed" : "same", text }],
  );
  return [{ change: "same", text: before.slice(0, head) }, ...middle, { change: "same", text: before.slice(end) }];
}

/** The edit in one line of text, as `same [-removed-]{+added+} same`, with long stretches left out. */
export function inlineDiff(before: string, after: string): string {
  const parts = diffParts(before, after);
  const [head, tail] = [parts[0]!.text, parts.at(-1)!.text];
  const middle = parts.slice(1, -1).map(({ change, text }) => {
    if (change === "added") return `{+${shorten(text)}+}`;
    if (change === "removed") return `[-${shorten(text)}-]`;
    return text.length <= 2 * AROUND
      ? text
      : clip(text, AROUND) + text.slice(characterStart(text, text.length - AROUND));
  });
  return clip(excerpt(head, head.length - AROUND, AROUND + 1) + middle.join("") + clip(tail, AROUND), TOTAL_LENGTH);
}
