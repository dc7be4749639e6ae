// Captured text as a page shows it: in parts, with what is left out counted.
import * as z from "zod";
import { type DiffPart, diffParts } from "../../analysis/diff/inline-diff.ts";
import { characterStart } from "../../text.ts";
import { capturedText, count } from "../support/results.ts";

export const passageSchema = z.array(
  z.object({
    change: z.enum(["same", "removed", "added"]),
    text: capturedText,
    /** Characters left out after this part. */
    skipped: count.optional(),
  }),
);
export type Passage = z.output<typeof passageSchema>;

/** What a diff keeps on each side of an edit. */
const AROUND = 160;

/** The first `head` and last `tail` characters, unless little would be left out. */
function ends({ change, text }: DiffPart, head: number, tail: number): Passage {
  if (text.length <= head + tail + AROUND) return text === "" ? [] : [{ change, text }];
  const from = characterStart(text, head);
  const to = characterStart(text, text.length - tail);
  return [
    { change, text: text.slice(0, from), skipped: to - from },
    { change, text: text.slice(to) },
  ];
}

export const passageOf = (text: string, length: number): Passage =>
  ends({ change: "same", text }, 0.8 * length, 0.2 * length);

export function diffPassage(before: string, after: string, length: number): Passage {
  const parts = diffParts(before, after);
  const share = Math.max(AROUND, Math.floor(length / parts.length));
  return parts.flatMap((part, at) => {
    if (part.change !== "same") return ends(part, share, share);
    // Unchanged text is kept only where it borders on an edit.
    const head = at === 0 ? 0 : AROUND;
    const tail = at === parts.length - 1 ? 0 : AROUND;
    return ends(part, head, tail);
  });
}

/** A text beside what was left of it. A plain cut shows at its exact place, where a diff would go by words. */
export function cutPassage(whole: string, kept: string, length: number): Passage {
  const isHead = whole.startsWith(kept);
  const isTail = whole.endsWith(kept);
  if (!isHead && !isTail) return diffPassage(whole, kept, length);
  const lost = isHead ? whole.slice(kept.length) : whole.slice(0, whole.length - kept.length);
  const parts = [
    ends({ change: "same", text: kept }, length / 8, length / 8),
    ends({ change: "removed", text: lost }, length / 2, length / 4),
  ];
  return (isHead ? parts : parts.reverse()).flat();
}
