// Two texts as git shows their difference.
import { diffWordsWithSpace, structuredPatch } from "diff";
import { paint } from "./layout.ts";

/** Past these, the texts are shown as wholly replaced: the work grows with their length times the edits. */
const MAX_LINE_EDITS = 2000;
const MAX_WORD_EDITS = 100;

export const removed = (line: string): string => paint("red", `-${line}`);
export const added = (line: string): string => paint("green", `+${line}`);

/** A prompt's lines are long, so the words that differ stand out. */
function editedLine(before: string, after: string): string[] {
  const words = diffWordsWithSpace(before, after, { maxEditLength: MAX_WORD_EDITS });
  if (!words) return [removed(before), added(after)];
  const side = (sign: string, colour: "red" | "green", own: "added" | "removed"): string =>
    paint(colour, sign) +
    words
      .map((word) =>
        word[own]
          ? paint([colour, "inverse"], word.value)
          : word.added || word.removed
            ? ""
            : paint(colour, word.value),
      )
      .join("");
  return [side("-", "red", "removed"), side("+", "green", "added")];
}

function hunkLines(lines: string[]): string[] {
  const sign = (at: number): string | undefined => lines[at]?.[0];
  const isEdit = (at: number): boolean =>
    sign(at) === "-" && sign(at + 1) === "+" && sign(at - 1) !== "-" && sign(at + 2) !== "+";
  return lines.flatMap((line, at) => {
    if (isEdit(at)) return editedLine(line.slice(1), lines[at + 1]!.slice(1));
    if (isEdit(at - 1)) return [];
    return sign(at) === "-" ? removed(line.slice(1)) : sign(at) === "+" ? added(line.slice(1)) : line;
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
