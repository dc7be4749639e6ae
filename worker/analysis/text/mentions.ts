// Tells text that speaks of something from text that is that thing. A bug report mentions `[object Object]`, and a
// prompt about templates mentions `{{name}}`.

/** How many matches of one pattern are weighed in one text. A text with more mentions than that is about them. */
const MAX_MATCHES = 24;
const LINE_REACH = 200;

/** A match of a pattern, and the text on either side of it in its line. */
export interface Spot {
  text: string;
  at: number;
  found: string;
  lineBefore: string;
  lineAfter: string;
}

/** `pattern` must have the flag `g`. */
export function* spotsOf(text: string, pattern: RegExp): Generator<Spot> {
  for (const { 0: found, index: at } of text.matchAll(pattern).take(MAX_MATCHES)) {
    const before = text.slice(Math.max(0, at - LINE_REACH), at);
    const after = text.slice(at + found.length, at + found.length + LINE_REACH);
    const [lineAfter = ""] = after.split("\n", 1);
    yield { text, at, found, lineBefore: before.slice(before.lastIndexOf("\n") + 1), lineAfter };
  }
}

const isOpen = (text: string, delimiter: string): boolean => text.split(delimiter).length % 2 === 0;

export const isFenced = ({ text, at }: Spot): boolean => isOpen(text.slice(0, at), "```");

/** Whether it is in a code block, in backticks or in quotation marks. */
export function isQuoted(spot: Spot): boolean {
  const { lineBefore } = spot;
  return isOpen(lineBefore, "`") || isOpen(lineBefore, '"') || /['‘“«]$/.test(lineBefore) || isFenced(spot);
}

/** The text within `reach` characters on either side, without the match itself. */
export const around = ({ text, at, found }: Spot, reach: number): string =>
  `${text.slice(Math.max(0, at - reach), at)} ${text.slice(at + found.length, at + found.length + reach)}`;

/** The sentence that it stands in, without the match itself. A line that ends in a colon leads on to the next. */
export function sentenceOf({ text, at, lineAfter }: Spot): string {
  const sentences = text.slice(Math.max(0, at - LINE_REACH), at).split(/[.!?]\s/);
  return `${sentences.at(-1)} ${lineAfter.split(/[.!?](?:\s|$)/, 1)[0]}`;
}

const NAME_FOLLOWS =
  /\b(?:(?:speaking|talking|chatting) (?:with|to)|named|called|helping|assisting|(?:assistant|agent|work) (?:for|of|at)|hello,?|hi,?|dear|you are|(?:name|today|date|time|email|id|plan|locale|language|timezone|location|balance) is:?) [$€£]?$/i;

/** Whether the words before it call for a name or a figure, as "You are" and "Today is" do. */
export const standsForName = ({ lineBefore }: Spot): boolean => NAME_FOLLOWS.test(lineBefore);

const LINE_OF_CODE =
  /^\s*(\d+[\t:|→]|[\w./-]{1,120}:\d+:|\/\/|\/?\*\*?\s+@|>>>|\$ )|=>|[\w\]] ?[!=]?== ?|\w = |\w\(["'`]|[;{]\s*$/;

/** Whether its line is source code, or a line of a numbered listing. */
export const isInCode = ({ lineBefore, lineAfter }: Spot): boolean => LINE_OF_CODE.test(`${lineBefore}_${lineAfter}`);
