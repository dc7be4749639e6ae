import { excerpt } from "../../text.ts";

const LEAD_IN = 40;
const SNIPPET_LENGTH = 160;

const SPACE = String.raw`(?:\s|\\{1,2}[nrt])`;

const literal = (text: string): string => text.replaceAll(/[$()*+.?[\\\]^{|}]/g, "\\$&");

/** A character as itself, or as JSON escapes it, once or twice over. */
function spellings(character: string): string {
  if (/[\w]/.test(character)) return character;
  const escaped = (text: string): string =>
    text.replaceAll(/[^]/g, (unit) => String.raw`\\{1,2}u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
  const cases = [...new Set([character, character.toLowerCase(), character.toUpperCase()])];
  return `(?:${/["/\\]/.test(character) ? String.raw`\\{0,3}` : ""}${literal(character)}|${cases.map(escaped).join("|")})`;
}

/** The words that formats write in place of media and encrypted reasoning, which the stored bytes need not have. */
const OWN_WORDS = "image video audio application file bytes sha256 encrypted reasoning characters compaction";
/** Formats write hashes and sizes too, and parsing can spell a number anew. */
const HASH_OR_NUMBER = /^[\da-f]+$/i;

/** JSON may escape any character. Writers escape only those outside ASCII and a few marks, so this is rare. */
const ESCAPED_LETTER = /\\u00(?:3\d|[46][1-9a-f]|[57][\da]|5f)/i;

/** A text to look for. Letter case, the kind and amount of white space, and JSON escapes do not count. */
export class TextSearch {
  readonly #pattern: RegExp;
  /** Parts of the text that are the same in a block and in the JSON that it was read from. */
  readonly #plainParts: RegExp[];

  constructor(query: string) {
    const terms = query.match(/[\p{L}\p{N}\p{M}_]+|\S/gu) ?? [];
    const isWord = (term = ""): boolean => /[\p{L}\p{N}_]/u.test(term);
    // Two words need white space between them. Beside punctuation it may come or go.
    const gap = (at: number): string =>
      at === 0 ? "" : SPACE + (isWord(terms[at - 1]) && isWord(terms[at]) ? "+" : "*");
    this.#pattern = new RegExp(terms.map((term, at) => gap(at) + term.replaceAll(/[^]/gu, spellings)).join(""), "i");
    this.#plainParts = terms
      .filter((term) => isWord(term) && !HASH_OR_NUMBER.test(term) && !OWN_WORDS.includes(term.toLowerCase()))
      .map((term) => new RegExp(term.replaceAll(/[^]/gu, spellings), "i"));
  }

  /** False only if no block that is read from this JSON can hold the text. That takes no parsing to tell. */
  mayBeInJson(json: string): boolean {
    return this.#plainParts.every((part) => part.test(json)) || ESCAPED_LETTER.test(json);
  }

  /** Where the text first starts and ends. */
  span(text: string): [start: number, end: number] | undefined {
    const found = this.#pattern.exec(text);
    return found ? [found.index, found.index + found[0].length] : undefined;
  }

  find(text: string): { offset: number; snippet: string } | undefined {
    const offset = text.search(this.#pattern);
    return offset < 0 ? undefined : { offset, snippet: excerpt(text, offset - LEAD_IN, SNIPPET_LENGTH) };
  }
}
