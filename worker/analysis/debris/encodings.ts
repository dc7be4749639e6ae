// Content in an encoding that a model reads badly or not at all: layers of escapes, \uXXXX, HTML entities, a wrong character set, and files as text.
import { argumentsOf, type Arrival, isOutput, isRelayed } from "../account/arrivals.ts";
import { isAssistant } from "../context/turns.ts";
import { estimateTokens } from "../tokens/estimate.ts";
import type { Debris } from "./debris.ts";

interface Tally {
  count: number;
  /** The share of the text that the matches make up. */
  share: number;
  at: number;
  first: string;
}

function tally(text: string, pattern: RegExp): Tally {
  const matches = text.matchAll(pattern);
  const first = matches.next().value;
  if (!first) return { count: 0, share: 0, at: 0, first: "" };
  let count = 1;
  let length = first[0].length;
  for (const [found] of matches) {
    count++;
    length += found.length;
  }
  return { count, share: length / text.length, at: first.index, first: first[0] };
}

/** Whether the escapes were in what somebody pasted or a tool read, and were not added on the way to the model. */
function areInSource(arrival: Arrival, { first }: Tally): boolean {
  const { block, join } = arrival;
  if (!isOutput(arrival)) return block.text.includes("```");
  if (!isRelayed(arrival)) return false;
  const returned = join?.record.result;
  // Hardly any file is one JSON string.
  const isJsonString = block.text.startsWith('"') && !block.text.includes("\n");
  return returned ? returned.text.includes(first) : !isJsonString;
}

/** JSON in a JSON string has one backslash before a quote. Each further layer doubles that, and adds one. */
const LAYERED_ESCAPE = /(?<!\\)(?:\\{3,}"|\\{4,}n)/g;
const ESCAPED_LINE_BREAK = /(?<!\\)\\{1,2}n(?=[\\A-Z#*\d -])/g;
const ESCAPED_CHARACTER = /\\u(?!00[0-7])[\da-fA-F]{4}/g;
const FEWEST_ESCAPES = 6;
const LEAST_LAYERED_SHARE = 0.08;
/** A few accents or dashes cost little. Text in another script is nearly all escapes. */
const FEWEST_CHARACTERS = 12;
const LEAST_CHARACTER_SHARE = 0.25;

export function escapedText(arrival: Arrival): Debris | undefined {
  const { block } = arrival;
  const { text } = block;
  if (isAssistant(block) || !text.includes("\\")) return undefined;
  const layered = tally(text, LAYERED_ESCAPE);
  if (layered.count >= FEWEST_ESCAPES && layered.share >= LEAST_LAYERED_SHARE && !areInSource(arrival, layered)) {
    const predicate = "was encoded as JSON several times over, so the model reads it through layers of backslashes";
    return { cause: "over_escaped", severity: "medium", predicate, at: layered.at };
  }
  const escaped = tally(text, ESCAPED_CHARACTER);
  if (escaped.count >= FEWEST_CHARACTERS && escaped.share >= LEAST_CHARACTER_SHARE && !areInSource(arrival, escaped)) {
    const predicate =
      "has its characters as \\uXXXX escapes, which take more tokens and are harder for a model to read";
    return { cause: "escaped_characters", severity: "low", predicate, at: escaped.at };
  }
  if (block.role !== "system" || text.includes("\n") || text.includes('":')) return undefined;
  const breaks = tally(text, ESCAPED_LINE_BREAK);
  if (breaks.count < FEWEST_ESCAPES) return undefined;
  return { cause: "over_escaped", severity: "low", predicate: "has \\n in place of every line break", at: breaks.at };
}

/** An apostrophe inside a word, or a pair of quotation marks, as Handlebars, Mustache and Jinja escape them. */
const ESCAPED_QUOTE = /(?<=\p{L})&(?:#0?39|#x27|apos);(?=\p{L})|&(quot|#34);[^\n]{1,200}?&\1;/u;
/** In markup, in code and in talk of escaping, entities are meant. */
const MEANS_ENTITIES =
  /<\/\w+>|<\w[^<>\n]{0,200}(?:="|\/>)|`|\b(?:html|xml|entit(?:y|ies)|(?:un)?escap\w+|(?:en|de)cod\w+)\b/i;

export function htmlEscapedText(arrival: Arrival): Debris | undefined {
  const { block } = arrival;
  // Tools pass on pages and feeds, which have entities of their own.
  if (isOutput(arrival) || isAssistant(block) || !block.text.includes("&")) return undefined;
  const found = ESCAPED_QUOTE.exec(block.text);
  if (!found || MEANS_ENTITIES.test(block.text)) return undefined;
  // Somebody who reports such text puts it in quotation marks, which an escaper would not have left on its line.
  const lineStart = block.text.lastIndexOf("\n", found.index) + 1;
  if (/["“]/.test(block.text.slice(lineStart, found.index))) return undefined;
  const predicate = "has HTML entities in place of its quotation marks or apostrophes";
  return { cause: "html_escaped", severity: "low", predicate, at: found.index };
}

/** A character of UTF-8 whose two to four bytes were each read as Latin-1 or as Windows-1252. */
const MISREAD_CHARACTER = /[\u00c2-\u00f4][\u0080-\u00bf\u0152-\u0192\u02c6\u02dc\u2013-\u203a\u20ac\u2122]{1,3}/g;
/** What a decoder leaves for a byte that is not text. */
const UNDECODED_BYTE = /\ufffd/g;
const LEAST_UNDECODED_SHARE = 0.1;

export function garbledText(arrival: Arrival): Debris | undefined {
  const { text } = arrival.block;
  const common = { cause: "wrong_encoding", severity: "medium" } as const;
  const undecoded = tally(text, UNDECODED_BYTE);
  if (undecoded.count >= FEWEST_CHARACTERS && undecoded.share >= LEAST_UNDECODED_SHARE) {
    return { ...common, predicate: "is largely bytes that could not be read as text", at: undecoded.at };
  }
  const misread = tally(text, MISREAD_CHARACTER);
  const isGarbled = misread.count >= FEWEST_CHARACTERS && misread.share >= LEAST_CHARACTER_SHARE;
  if (!isGarbled || areInSource(arrival, misread)) return undefined;
  return { ...common, predicate: "is UTF-8 that was read in another encoding", at: misread.at };
}

/** A colour or a move of the cursor, as it is or as JSON escapes it. */
// oxlint-disable-next-line no-control-regex -- the escape character is what it looks for
const TERMINAL_CODE = /(?:\u001b|\\u001b)\[[\d;?]*[A-Za-z]/g;

export function terminalCodes({ block }: Arrival): Debris | undefined {
  const { count, share, at } = tally(block.text, TERMINAL_CODE);
  if (count < FEWEST_CHARACTERS || share < LEAST_CHARACTER_SHARE) return undefined;
  const predicate = "is full of a terminal's codes for colours and the cursor";
  const tokens = Math.round(estimateTokens(block.text) * share);
  return { cause: "terminal_codes", severity: "low", predicate, at, tokens };
}

/** How PNG, JPEG, GIF, WebP or WAV, PDF, MP3, Ogg and ZIP files start in base64. JSON may escape a slash. */
const BASE64_FILE =
  /(?<![A-Za-z\d+/])(?:iVBORw0KGgo|\\?\/9j\\?\/|R0lGOD|UklGR|JVBERi0|SUQz|T2dnUw|UEsDB)[A-Za-z\d+/\\\r\n_-]*/g;
/** A PNG, JPEG or PDF file as Node, Go or Python prints its bytes. */
const PRINTED_FILE =
  /\[(?:137(?:, ?| )80(?:, ?| )78|255(?:, ?| )216(?:, ?| )255|37(?:, ?| )80(?:, ?| )68)[\d, ]*|b['"](?:\\{1,2}x89PNG|\\{1,2}xff\\{1,2}xd8|%PDF-).*/g;
/** A shorter one is an icon or a sample. */
const SHORTEST_FILE = 1000;
const TEXT_FILE = /\.(html?|css|[cm]?[jt]sx?|json|svg|md|ipynb|xml|ya?ml|py|go|txt|eml|har)\b/i;

export function fileAsText(arrival: Arrival): Debris | undefined {
  const { text } = arrival.block;
  if (text.length < SHORTEST_FILE) return undefined;
  const isLong = ([found]: RegExpExecArray): boolean => found.length >= SHORTEST_FILE;
  const file = text.matchAll(BASE64_FILE).find(isLong) ?? text.matchAll(PRINTED_FILE).find(isLong);
  if (!file) return undefined;
  const lead = text.slice(Math.max(0, file.index - 60), file.index);
  const isInMarkup = /(src=|href=|url\()\\?["']?data:/.test(lead);
  const readsTextFile = isRelayed(arrival) && TEXT_FILE.test(JSON.stringify(argumentsOf(arrival)));
  if (isInMarkup || readsTextFile) return undefined;
  return {
    cause: "file_as_text",
    severity: file[0].length >= text.length / 2 ? "high" : "medium",
    predicate: "has a picture or another file as encoded text, which is billed as text and which the model cannot view",
    at: file.index,
    tokens: estimateTokens(file[0]),
  };
}
