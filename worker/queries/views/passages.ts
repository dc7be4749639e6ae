// Captured text as a page shows it: in parts, with what is left out counted.
import * as z from "zod";
import { type DiffPart, diffParts } from "../../analysis/inline-diff.ts";
import { characterStart } from "../../text.ts";
import { captured, count } from "../support/results.ts";

export const passageSchema = z.array(
  z.object({
    change: z.enum(["same", "removed", "added"]),
    text: captured,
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
  const [from, to] = [characterStart(text, head), characterStart(text, text.length - tail)];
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
  return parts.flatMap((part, at) =>
    part.change === "same"
      ? ends(part, at === 0 ? 0 : AROUND, at === parts.length - 1 ? 0 : AROUND)
      : ends(part, share, share),
  );
}
