// What a language prints in place of a value that is missing, not awaited, or not text.
import { type Arrival, isOutput, isRelayed } from "../account/arrivals.ts";
import { isAssistant } from "../context/turns.ts";
import { around, isInCode, isQuoted, type Spot, spotsOf } from "../text/mentions.ts";
import type { Debris } from "./debris.ts";

const DEFAULT_FORMS = [
  // JavaScript.
  /\[object [A-Z]\w{2,30}\]|Promise \{ <pending> \}/,
  // Python.
  /<(?:[\w.]{1,120} object|(?:coroutine|generator|async_generator) object [\w.<>]{1,120}|function [\w.<>]{1,120}) at 0x[\dA-Fa-f]{6,16}>/,
  /<bound method [\w.]{1,120} of |<built-in (?:method|function) \w{1,60}|<Response \[\d{3}\]>/,
  // Go: a bad verb of fmt, a key that a template lacks, and pointers.
  /%![a-zA-Z]?\((?:MISSING|EXTRA |<nil>|[\w.*[\]]{1,60}=)|<no value>|[[{]0xc000[\da-f]{6}(?: 0xc000[\da-f]{6}){0,50}[\]}]/,
  // Java, .NET and Ruby.
  /\[(?:L[\w.]{1,120};|B)@[\da-f]{6,8}\b|\b(?:java|com|org)\.[\w.$]{1,120}@[\da-f]{6,8}\b/,
  /System\.(?:Collections|Threading|Linq)\.[\w.+]{1,80}`\d\[[\w.,]{1,120}\]|#<[A-Z][\w:]{0,80}:0x[\da-f]{8,16}>/,
];
const DEFAULT_FORM = new RegExp(DEFAULT_FORMS.map(({ source }) => source).join("|"), "g");
/** These are also ordinary words and values, so they count only where a name or a figure should stand. */
const MISSING_VALUE = /undefined|\b(?:NaN|Invalid Date|None|null)\b|<nil>/g;

const TALK_OF_CODE =
  /\b(bugs?|errors?|exception|traceback|stack|crash\w*|console|print\w*|logs?|logged|shows?|showing|display\w*|render\w*|returns?|expected|instead|literal\w*|javascript|typescript|python|golang|string\w*|variables?|repr|fix\w*|why|avoid|defaults?)\b|TypeError/i;
const TALK_REACH = 160;

const LABEL = /^[^:]{0,60}[:>][ \t]*[$€£]?$/;
const LIST_MARK = /^\s*([-*•]|\d+\.)?\s*$/;
const NAME_FOLLOWS =
  /\b(?:(?:speaking|talking|chatting) (?:with|to)|named|called|helping|assisting|(?:assistant|agent|work) (?:for|of|at)|hello,?|hi,?|dear|you are|(?:name|today|date|time|email|id|plan|locale|language|timezone|location|balance) is:?) [$€£]?$/i;

/** Whether it is all of a line, a list item or a labelled field. */
function fillsSlot({ lineBefore, lineAfter }: Spot): boolean {
  return (LABEL.test(lineBefore) || LIST_MARK.test(lineBefore)) && /^(\s*$|[.,]\s*$|,\[object|<\/)/.test(lineAfter);
}

function standsForValue(spot: Spot): boolean {
  const { found, lineBefore, lineAfter } = spot;
  if (NAME_FOLLOWS.test(lineBefore) && /^(\s*$|[.,!]| \(| undefined| and )/.test(lineAfter)) return true;
  // "Allergies: None" and "Coupon: null" say what their authors meant.
  if (found === "None" || found === "null") return false;
  const isJoinedToText =
    found === "undefined" && !/\w$/.test(lineBefore) && /^([A-Z][a-z]* |undefined)/.test(lineAfter);
  return isJoinedToText || fillsSlot(spot);
}

const isMention = (spot: Spot): boolean =>
  isQuoted(spot) || isInCode(spot) || TALK_OF_CODE.test(around(spot, TALK_REACH));

/** The most that a wrapper says around a value, as in `{"result": …}` or "Search results: …". */
const WRAPPER_WORDS = 3;
const LONGEST_WHOLE = 4000;

/** Whether nothing is left of the text but for default forms and a wrapper. */
function isOnlyDefaultForms(text: string): boolean {
  if (text.length > LONGEST_WHOLE) return false;
  const rest = text.replaceAll(DEFAULT_FORM, "\0");
  const words = rest.match(/\p{L}+/gu) ?? [];
  const isWrapped = /(^|[:>[])[\s"']*\0/.test(rest) && !rest.includes("?") && !TALK_OF_CODE.test(rest);
  return isWrapped && new Set(words).size <= WRAPPER_WORDS;
}

const ONLY_MISSING = /^\s*(?:"?undefined"?|<nil>)\s*$/;
/** `JSON.stringify` finds no field in an `Error`. */
const EMPTIED_ERROR = /^\{(?:"(?:success|ok)": ?false, ?)?"error": ?\{\}\}$/;

function wholeValue(arrival: Arrival): Debris | undefined {
  const { block, join } = arrival;
  const { text } = block;
  const isMissing = ONLY_MISSING.test(text) || (block.role === "system" && /^(null|None)$/.test(text));
  if (!isMissing && !EMPTIED_ERROR.test(text) && !isOnlyDefaultForms(text)) return undefined;
  const returned = join?.record.result;
  const wasOther = returned !== undefined && !returned.saysNothing && !text.includes(returned.text.trim());
  // Code that the model ran may print just this. A file or a page is hardly ever nothing but `[object Object]`.
  const mayBePrinted = isRelayed(arrival) && (returned !== undefined || !text.includes("[object "));
  if (mayBePrinted && !wasOther) return undefined;
  // A tool with nothing to return leaves `undefined` too, and then nothing is lost.
  const mayBeVoid = isMissing && isOutput(arrival) && !wasOther;
  return {
    cause: "stringified_value",
    severity: mayBeVoid ? "low" : "high",
    predicate:
      "is only what a language prints for an object or a missing value, so its content never reached the model",
    at: 0,
  };
}

function spotIn(arrival: Arrival): Spot | undefined {
  const { block, join } = arrival;
  const { text } = block;
  const isOwn = (spot: Spot): boolean => !isMention(spot);
  if (isOutput(arrival)) {
    const returned = join?.record.result?.text;
    if (returned !== undefined && isRelayed(arrival)) {
      return spotsOf(text, DEFAULT_FORM).find(({ found }) => !returned.includes(found));
    }
    return isRelayed(arrival) ? undefined : spotsOf(text, DEFAULT_FORM).filter(fillsSlot).find(isOwn);
  }
  // People type and paste anything, so in a user's message it has to stand where a template would put a value.
  const isPlaced = (spot: Spot): boolean => block.role === "system" || fillsSlot(spot);
  return (
    spotsOf(text, DEFAULT_FORM).filter(isPlaced).find(isOwn) ??
    spotsOf(text, MISSING_VALUE).filter(standsForValue).find(isOwn)
  );
}

export function stringifiedValue(arrival: Arrival): Debris | undefined {
  const whole = wholeValue(arrival);
  if (whole || isAssistant(arrival.block)) return whole;
  const spot = spotIn(arrival);
  if (!spot) return undefined;
  return {
    cause: "stringified_value",
    severity: "medium",
    predicate: "has what a language prints for an object or a missing value, where a value should be",
    at: spot.at,
  };
}
