// Decides whether the text that reached a model is what a tool returned. Serialising or wrapping it changes nothing.
import { BigInteger } from "../../formats/big-integers.ts";
import { array, asText, isContainer, isObject, object, parseJson } from "../../formats/json.ts";
import { type Cut, findEndCut, findLooseCut } from "../text/cuts.ts";
import { wordsOf } from "../text/similarity.ts";
import { type Attachment, contentBesideArtifact, contentPartsOf } from "./content-parts.ts";

const ESCAPE = /\\+(?:u([\da-f]{4})|x([\da-f]{2})|[nrtbf])|&(lt|gt|amp|quot|apos|#39|#x27);/gi;
const ENTITIES: Record<string, string> = { lt: "<", gt: ">", amp: "&" };
// oxlint-disable-next-line no-control-regex -- colour codes and control characters are what it removes
const NOISE = /\u001b\[[\d;]*[a-z]|[\s"'\\\u0000-\u001f]/gi;

const unescape = (text: string): string =>
  text.replaceAll(ESCAPE, (_match, wide?: string, narrow?: string, entity?: string) => {
    const code = wide ?? narrow;
    return code ? String.fromCharCode(Number.parseInt(code, 16)) : (ENTITIES[entity ?? ""] ?? " ");
  });

const PYTHON = /True|False|None|(?<=\d)\.0(?!\d)/g;
const AS_JSON: Record<string, string> = { True: "true", False: "false", None: "null", ".0": "" };

/** Text without what serialising adds or changes: escapes, quotes, spacing, colour codes and Python's spellings. */
export const squash = (text: string): string =>
  unescape(text)
    .replaceAll(NOISE, "")
    .replaceAll(PYTHON, (word) => AS_JSON[word]!)
    .toWellFormed();

/** JSON text as its value, so that an object equals the same object sent as text. */
export const decodeJsonText = (value: unknown): unknown =>
  typeof value === "string" && /^\s*[[{]/.test(value) ? (parseJson(value) ?? value) : value;

/** Serialisers leave these out, or spell them in their own way. */
const isBlank = (value: unknown): boolean => !value || (isContainer(value) && Object.values(value).every(isBlank));

export const leavesOf = (value: unknown): unknown[] =>
  isContainer(value) ? Object.values(value).flatMap(leavesOf) : [value];

/** Whether `shown` has all of `wanted`, in any key order. It may have more fields. */
function covers(shownValue: unknown, wantedValue: unknown): boolean {
  const [shown, wanted] = [decodeJsonText(shownValue), decodeJsonText(wantedValue)];
  if (shown == null) return isBlank(wanted);
  if (Array.isArray(wanted)) {
    return array(shown).length === wanted.length && wanted.every((each, at) => covers(array(shown)[at], each));
  }
  if (isObject(wanted)) {
    const fields = Object.entries(wanted);
    const isAlike = isObject(shown) && (fields.length === 0 || fields.some(([key]) => Object.hasOwn(shown, key)));
    return isAlike && fields.every(([key, each]) => covers(shown[key], each));
  }
  // A result that was recorded as a number has lost its last digits, so it cannot contradict those that were shown.
  if (typeof wanted === "number" && shown instanceof BigInteger) return Number(shown) === wanted;
  return shown === wanted || squash(asText(shown)) === squash(asText(wanted));
}

function holds(shownValue: unknown, wanted: unknown, depth = 4): boolean {
  const shown = decodeJsonText(shownValue);
  if (!isContainer(shown)) return false;
  return covers(shown, wanted) || (depth > 0 && Object.values(shown).some((each) => holds(each, wanted, depth - 1)));
}

/** A text with the forms in which it is compared, each worked out once. */
export class Comparable {
  readonly text: string;
  /** An MCP result's other form. A client may pass on either. */
  readonly structured: Comparable | undefined;
  readonly attachments: Attachment[];
  /** Whether it is an MCP result that is flagged as an error. */
  readonly isError: boolean;
  #squashed: string | undefined;
  #value: unknown;

  constructor(value: unknown) {
    const decoded = decodeJsonText(value);
    // MCP's Python models are dumped with their fields in snake case.
    const fields = object(decoded);
    const structured = fields.structuredContent ?? fields.structured_content;
    const isError = fields.isError ?? fields.is_error;
    const parts = contentPartsOf(decoded);
    this.text = parts?.text ?? asText(value);
    this.attachments = parts?.attachments ?? [];
    this.isError = parts !== undefined && isError === true;
    this.structured = isObject(structured) ? new Comparable(structured) : undefined;
  }

  get squashed(): string {
    this.#squashed ??= squash(this.text);
    return this.#squashed;
  }

  get value(): unknown {
    this.#value ??= decodeJsonText(this.text);
    return this.#value;
  }

  /** Nothing, or a bare flag: agents put such a result into words of their own. */
  get saysNothing(): boolean {
    return /^(null|true|false|\[\]|\{\}|)$/.test(this.squashed);
  }
}

const SHORT = 16;
const SHORT_WRAPPER = 200;
/** The most that an envelope may say, such as a status, beside the one field that is passed on. */
const ENVELOPE_LENGTH = 40;

/** Words, and numbers with their sign and decimals. A negation is part of the word after it. */
const termsOf = (text: string): string[] =>
  unescape(text)
    .toLowerCase()
    .match(/(?<![\p{L}\p{N}])-\d+(\.\d+)?|\d+\.\d+|(\bnot )?[\p{L}\p{N}]+/gu) ?? [];

const phrase = (text: string): string => ` ${termsOf(text).join("|").replaceAll(" ", "_").replaceAll("|", " ")} `;

/** Whether all lines are there in order, as when each has been numbered or quoted. */
function hasEveryLine(returned: Comparable, shown: Comparable): boolean {
  if (shown.squashed.length <= returned.squashed.length || returned.squashed.length < SHORT) return false;
  let from = 0;
  return returned.text.split("\n").every((line) => {
    const wanted = squash(line);
    const at = shown.squashed.indexOf(wanted, from);
    const isNear = at >= 0 && (from === 0 || at - from <= ENVELOPE_LENGTH);
    from = at + wanted.length;
    return isNear;
  });
}

/** Whether `shown` has, at any depth, a value with the same fields as `wanted`. Its values should then be the same. */
function hasShape(shownValue: unknown, wanted: object, depth = 4): boolean {
  const shown = decodeJsonText(shownValue);
  if (!isContainer(shown)) return false;
  const sample: unknown = Array.isArray(wanted) ? wanted[0] : wanted;
  if (isObject(sample) && Object.keys(sample).every((key) => Object.hasOwn(shown, key))) return true;
  return depth > 0 && Object.values(shown).some((each) => hasShape(each, wanted, depth - 1));
}

/** What is left where a program takes `false` for no result at all. */
const NO_RESULT = /^(|\{\}|null|completed|success|done|ok)$/i;

/** Whether a flag was turned over or lost, or an empty list was given items. */
function contradicts(returned: Comparable, shown: Comparable): boolean {
  if (returned.squashed === "[]") return array(shown.value).length > 0;
  if (returned.squashed === "false" && NO_RESULT.test(shown.squashed)) return true;
  return ["true false", "false true"].includes(`${returned.squashed} ${shown.squashed.slice(0, 6).toLowerCase()}`);
}

/** The fields in which frameworks wrap a tool's output or a document, and those that they keep for themselves. */
const PAYLOAD_FIELD = /^(content|output|page_?content)$/i;
const BOOKKEEPING_FIELD = /^(\w*metadata|additional_kwargs|id|tool_call_id|type|name|title)$/;
const ERROR_FIELD = /^(stderr|error)$/;

/** Whether `shown` is one field of an envelope whose others say little. */
function isUnwrapped(returned: Comparable, shown: Comparable): boolean {
  if (!isObject(returned.value)) return false;
  const fields = Object.entries(returned.value).filter(([, value]) => !isBlank(value));
  const passed = fields.find(([, value]) => squash(asText(value)) === shown.squashed);
  if (!passed) return false;
  const isPayload = PAYLOAD_FIELD.test(passed[0]);
  const others = fields.filter((field) => field !== passed && !(isPayload && BOOKKEEPING_FIELD.test(field[0])));
  if (others.some(([name]) => ERROR_FIELD.test(name))) return false;
  const rest = leavesOf(others.map(([, value]) => value))
    .filter(Boolean)
    .join("");
  return rest.length <= Math.min(ENVELOPE_LENGTH, shown.squashed.length);
}

/** Whether `shown` has the text of each document of a list, as a retriever's tool joins them without their metadata. */
function hasEveryDocument({ value }: Comparable, shown: Comparable): boolean {
  const texts = array(value).map((each) => object(each).page_content ?? object(each).pageContent);
  return texts.length > 0 && texts.every((text) => typeof text === "string" && shown.squashed.includes(squash(text)));
}

/** Whether `shown` is the content without its artifact. It must be just that, since a pair that was cut starts with it too. */
function lacksOnlyArtifact(returned: Comparable, shown: Comparable): boolean {
  const content = contentBesideArtifact(returned.value);
  return content !== undefined && new Comparable(content).squashed === shown.squashed;
}

/** Whether `shown` holds all of `returned`, as text or as JSON. */
export function isWhole(returned: Comparable, shown: Comparable): boolean {
  if (returned.text === shown.text || returned.squashed === shown.squashed) return true;
  if (returned.structured && isWhole(returned.structured, shown)) return true;
  if (returned.saysNothing) return false;
  if (shown.squashed.includes(returned.squashed)) {
    // "5" is in "15", and in most long texts.
    if (returned.squashed.length >= SHORT) return true;
    if (shown.squashed.length <= SHORT_WRAPPER && phrase(shown.text).includes(phrase(returned.text))) return true;
  }
  if (!isContainer(returned.value)) return hasEveryLine(returned, shown);
  return (
    holds(shown.text, returned.value) ||
    isUnwrapped(returned, shown) ||
    hasEveryDocument(returned, shown) ||
    lacksOnlyArtifact(returned, shown)
  );
}

/** Whether `shown` names a field that is a flag or a zero, and gives it another value. */
function flipsFlag(value: object, shown: Comparable): boolean {
  return Object.entries(value).some(([key, each]) => {
    if (typeof each !== "boolean" && each !== 0) return false;
    const said = shown.squashed.split(`${key}:`).slice(1);
    const isOther = (rest: string): boolean =>
      each === 0 ? Number.parseFloat(rest) > 0 : rest.slice(0, 5).toLowerCase().startsWith(String(!each));
    return said.length > 0 && said.every(isOther);
  });
}

/** Whether a far shorter text has only words of `returned`: it was reordered or numbered, and then cut. */
function isExcerpt(returned: Comparable, shown: Comparable): boolean {
  const known = new Set(wordsOf(unescape(returned.text)));
  const words = wordsOf(unescape(shown.text.replaceAll(/^\s*\d+/gm, "")));
  const isShorter = shown.squashed.length < 0.7 * returned.squashed.length;
  return (
    isShorter && new Set(words).size >= 16 && words.filter((word) => !known.has(word)).length <= 1 + words.length / 100
  );
}

/** Whether every value of an object is in `shown`, as when it is written as YAML, a table or a sentence. */
function isRewritten({ value }: Comparable, shown: Comparable): boolean {
  if (!isContainer(value) || hasShape(shown.value, value)) return false;
  const words = new Set(wordsOf(unescape(shown.text)));
  const numbers = new Set(shown.text.match(/-?\d+(\.\d+)?(e[-+]?\d+)?/gi)?.map(Number));
  const isShown = (leaf: unknown): boolean =>
    numbers.has(leaf as number) || wordsOf(unescape(asText(leaf))).every((word) => words.has(word));
  return leavesOf(value).every((leaf) => !leaf || leaf === true || isShown(leaf)) && !flipsFlag(value, shown);
}

/** `not_compared` is for a result that the agent has put into words of its own, with nothing seen to be missing. */
export type Verdict =
  | { kind: "same" | "not_compared" }
  | { kind: "cut"; cut: Cut; sure: boolean }
  | { kind: "different" };

const isSure = (endCut: Cut | undefined): boolean => endCut !== undefined && endCut.kept >= 2 * SHORT;

/** Whether `compareResult` may say `same`, or a sure cut. It does not look for any other verdict, and so is quicker. */
export const isRecognisable = (returned: Comparable, shown: Comparable): boolean =>
  isWhole(returned, shown) || isSure(findEndCut(returned.squashed, shown.squashed));

/** A cut is `sure` when the text itself shows that it came from this result, whatever ids and names say. */
export function compareResult(returned: Comparable, shown: Comparable): Verdict {
  if (isWhole(returned, shown)) return { kind: "same" };
  if (returned.saysNothing) return { kind: contradicts(returned, shown) ? "different" : "not_compared" };
  const endCut = findEndCut(returned.squashed, shown.squashed);
  if (endCut) return { kind: "cut", cut: endCut, sure: isSure(endCut) };
  if (isRewritten(returned, shown)) return { kind: "not_compared" };
  const excerpt = { strategy: "unknown", kept: shown.squashed.length, marked: false } as const;
  const cut = findLooseCut(returned.squashed, shown.squashed) ?? (isExcerpt(returned, shown) && excerpt);
  return cut ? { kind: "cut", cut, sure: false } : { kind: "different" };
}
