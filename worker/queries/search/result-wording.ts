// Tells a tool's own words from the same word said by someone else, such as the user in the question.
import { TextSearch } from "../../analysis/text/text-search.ts";
import { decodeJsonText, leavesOf } from "../../analysis/tools/result-match.ts";
import { asText } from "../../formats/json.ts";

/** How many characters beside a text show where it came from. */
const NEIGHBOURING = 20;
/** How many of a result's values that hold the text are followed. */
const MAX_VALUES = 8;

/** The text with what stands before it, and with what stands after it. A cut may have left only one of the two. */
function passagesAround(value: string, needle: TextSearch): string[] {
  const [start, end] = needle.span(value) ?? [0, 0];
  const before = start >= NEIGHBOURING ? [value.slice(start - NEIGHBOURING, end)] : [];
  const after = value.length - end >= NEIGHBOURING ? [value.slice(start, end + NEIGHBOURING)] : [];
  return before.length + after.length > 0 ? [...before, ...after] : [value];
}

/**
 * Searches for the text as the result has it, with its neighbouring words. A program may lay a result out anew, so they
 * are taken from within one value. What the result only echoes of the call's arguments is not the tool's own.
 */
export function resultWording(result: unknown, args: unknown, needle: TextSearch): TextSearch[] {
  const values = leavesOf(decodeJsonText(result))
    .map(asText)
    .filter((value) => needle.span(value));
  const holders = values.length > 0 ? values.slice(0, MAX_VALUES) : [asText(result)];
  const asked = asText(args);
  return holders
    .flatMap((value) => passagesAround(value, needle))
    .map((passage) => new TextSearch(passage))
    .filter((passage) => !passage.span(asked));
}
