// Two texts as git shows their difference.
import { type Change, diffWordsWithSpace, structuredPatch } from "diff";
import { paint } from "./layout.ts";

/** Past these, the texts are shown as wholly replaced: the work grows with their length times the edits. */
const MAX_LINE_EDITS = 2000;
const MAX_WORD_EDITS = 100;

export const removed = (line: string): string => paint("red", `-${line}`);
export const added = (line: string): string => paint("green", `+${line}`);

/** A prompt's lines are long, so the words that differ are highlighted within them. */
function editedLine(before: string, after: string): string[] {
  const words = diffWordsWithSpace(before, after, { maxEditLength: MAX_WORD_EDITS });
  if (!words) return [removed(before), added(after)];
  const side = (sign: string, colour: "red" | "green", shown: Change[]): string =>
    paint(colour, sign) +
    shown.map((word) => paint(word.added || word.removed ? [colour, "inverse"] : colour, word.value)).join("");
  const wordsBefore = words.filter((word) => !word.added);
  const wordsAfter = words.filter((word) => !word.removed);
  return [side("-", "red", wordsBefore), side("+", "green", wordsAfter)];
}

function hunkLines(lines: string[]): string[] {
  const sign = (at: number): string | undefined => lines[at]?.[0];
  const text = (at: number): string => lines[at]?.slice(1) ?? "";
  // One removed line that is followed by one added line is that line, edited.
  const startsEdit = (at: number): boolean =>
    sign(at) === "-" && sign(at + 1) === "+" && sign(at - 1) !== "-" && sign(at + 2) !== "+";
  return lines.flatMap((line, at) => {
    if (startsEdit(at)) return editedLine(text(at), text(at + 1));
    if (startsEdit(at - 1)) return [];
    if (sign(at) === "-") return removed(text(at));
    return sign(at) === "+" ? added(text(at)) : line;
  });
}

export function patch(before: string[], after: string[]): string[] {
  const text = (lines: string[]): string => lines.map((line) => `${line}\n`).join("");
  const found = structuredPatch("", "", text(before), text(after), "", "", {
    context: 3,
    maxEditLength: MAX_LINE_EDITS,
  });
  if (!found) return [...before.map(removed), ...after.map(added)];
  return found.hunks.flatMap(({ lines, newStart }) => [
    ...(newStart > 1 ? [paint("cyan", `@@ line ${newStart} @@`)] : []),
    ...hunkLines(lines),
  ]);
}

/** Colours the service's `same [-removed-]{+added+} same`. */
export const wordDiff = (inline: string): string =>
  inline.replaceAll(/\[-.*?-\]|\{\+.*?\+\}/gs, (edit) => paint(edit.startsWith("[") ? "red" : "green", edit));
