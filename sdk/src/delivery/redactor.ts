import { type Bytes, isText, toText } from "../core/bytes.ts";
import { toJson } from "../core/json.ts";
import type { Redact, Where } from "../types.ts";

/** Gives undefined if nothing was redacted. Throws if the hook does, or if the body is not text. */
export type Redactor = (body: string | Bytes, where: Where) => string | undefined;

type Replace = (text: string) => string;

/** The start of a JSON object or array, or of an event stream. */
const STRUCTURED_START = /^\s*([[{]\s*[[{"]|:|data:|event:|id:)/;

/** An event whose data is not JSON, and so has text outside any string. */
const PLAIN_TEXT_EVENT = /^data: ?[^[{ ]/m;

/** A JSON string with its quotes. One that is cut short matches too, and then fails to parse. */
const JSON_STRING = /("[^"\\]*(?:\\.[^"\\]*)*"?)/;

/** The keys under which providers stream a text in pieces. `re[afs]` stands for reasoning, refusal and response. */
const STREAMED_KEY = /^"(.*(content|text|json)|delta|arguments|thinking|re[afs].*|transcript)"/;

/** What follows a string that is a key. */
const COLON = /^\s*:/;

/**
 * Gives the indexes in `tokens` of each string value. A streamed value has many, since it comes in pieces under one
 * key, and a secret can span them. Strings are at the odd indexes, and what lies between them is at the even ones.
 */
function findValues(tokens: string[], where: Where): number[][] {
  const values: Record<string, number[]> = {};
  for (let index = 1; index < tokens.length; index += 2) {
    if (COLON.test(tokens[index + 1]!)) continue;
    const key = tokens[index - 2]!;
    const group = where === "response" && STREAMED_KEY.test(key) ? key : index;
    values[group] ??= [];
    values[group].push(index);
  }
  return Object.values(values);
}

/** Redacts the pieces of one value as a whole, and shares out the result so that the text around a secret stays put. */
function replacePieces(pieces: string[], replace: Replace): string[] {
  let remaining = replace(pieces.join(""));
  if (pieces.length === 1) return [remaining];

  return pieces.map((piece, index) => {
    if (index === pieces.length - 1) return replace(remaining);
    // A piece takes the redacted whole up to its own end. One that held part of a secret is not found, and takes nothing.
    const alone = replace(piece);
    const end = remaining.includes(alone) ? remaining.indexOf(alone) + alone.length : 0;
    const share = remaining.slice(0, end);
    remaining = remaining.slice(end);
    // The hook may know a secret in this share that it did not know in the joined text.
    return replace(share);
  });
}

function replaceStringValues(text: string, where: Where, replace: Replace): string {
  const tokens = text.split(JSON_STRING);
  for (const indexes of findValues(tokens, where)) {
    const pieces = indexes.map((index) => JSON.parse(tokens[index]!) as string);
    replacePieces(pieces, replace).forEach((piece, order) => {
      if (piece !== pieces[order]) tokens[indexes[order]!] = toJson(piece);
    });
  }
  return tokens.join("");
}

/**
 * Runs `hook` on each string value of JSON or an event stream, and leaves every other byte as it is. Any other body is
 * given to the hook whole.
 */
export function createRedactor(hook: Redact): Redactor {
  // A text keeps its first replacement, so that history does not seem to change from one call to the next.
  const replacements = new Map<string, string>();

  return (body, where) => {
    let isChanged = false;
    const replace: Replace = (original) => {
      const replacement: unknown = replacements.get(original) ?? hook(original, where);
      // An async hook is the usual cause. The caller withholds the part, and shows this error to nobody.
      if (!isText(replacement)) throw new Error();
      if (replacement !== original) {
        replacements.set(original, replacement);
        isChanged = true;
      }
      return replacement;
    };

    const text = toText(body);
    const isStructured = STRUCTURED_START.test(text) && !PLAIN_TEXT_EVENT.test(text);
    const redacted = isStructured ? replaceStringValues(text, where, replace) : replace(text);
    return isChanged ? redacted : undefined;
  };
}
