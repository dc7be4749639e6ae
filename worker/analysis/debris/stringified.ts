// What a language prints in place of a value that is missing, not awaited, or not text.
import { type Arrival, isOutput, isRelayed, toolOf } from "../account/arrivals.ts";
import type { ContextBlock } from "../context/context.ts";
import { isAssistant } from "../context/turns.ts";
import { mentionsFailure } from "../text/failure.ts";
import { around, isInCode, isQuoted, sentenceOf, type Spot, spotsOf, standsForName } from "../text/mentions.ts";
import type { Debris } from "./debris.ts";

const DEFAULT_FORMS = [
  // JavaScript.
  /\[object [A-Z]\w{2,30}\]|Promise \{ <pending> \}/,
  // Python.
  /<(?:coroutine object|generator object|async_generator object|function) [\w.<>]{1,120} at 0x[\dA-Fa-f]{6,16}>/,
  /<[\w.]{1,120} [^<>\n]{1,120} at 0x[\dA-Fa-f]{6,16}>/,
  /<bound method [\w.]{1,120} of |<built-in (?:method|function) \w{1,60}|<Response \[\d{3}\]>/,
  // Go: a bad verb of fmt, a key that a template lacks, and pointers.
  /%![a-zA-Z]?\((?:MISSING|EXTRA |<nil>|[\w.*[\]]{1,60}=)|<no value>|&?[[{][^[\]{}\n]{0,120}\b0xc000[\da-f]{6}\b[^[\]{}\n]{0,700}[\]}]/,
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

/** How a person brings in what they saw. A template does not speak in the first person. */
const REPORTS = /\b(I|we)(['’]m| am| keep)? (get|got|see|getting|seeing)\b/i;

const LABEL = /^[^:]{0,60}[:>：][ \t]*[$€£]?$/;
const LIST_MARK = /^\s*([-*•]|\d+\.)?\s*$/;
/** Whether it is all of a line, a list item or a labelled field. */
function fillsSlot({ lineBefore, lineAfter }: Spot): boolean {
  return (LABEL.test(lineBefore) || LIST_MARK.test(lineBefore)) && /^(\s*$|[.,]\s*$|,\[object|<\/)/.test(lineAfter);
}

function standsForValue(spot: Spot): boolean {
  const { found, lineBefore, lineAfter } = spot;
  if (standsForName(spot) && /^(\s*$|[.,!]| \(| undefined| and )/.test(lineAfter)) return true;
  // "Allergies: None" and "Coupon: null" say what their authors meant.
  if (found === "None" || found === "null") return false;
  const isJoinedToText =
    found === "undefined" && !/\w$/.test(lineBefore) && /^([A-Z][a-z]* |undefined)/.test(lineAfter);
  const isAppended = found === "undefined" && /\p{L}[.!。]$/u.test(lineBefore) && lineAfter === "";
  return isJoinedToText || isAppended || fillsSlot(spot);
}

/** As a word, it follows a verb such as "is", or stands before its noun. As a value, it ends a phrase after anything else. */
function endsPhrase({ lineBefore, lineAfter }: Spot): boolean {
  const isWord = /\b(is|are|be|was|were|left|remains?|as|to|or|and|not|than|over|for)\s$/i.test(lineBefore);
  return !isWord && /^(\s*$|[.,:;!，。])/.test(lineAfter);
}

/** Whether it is the whole of a string in JSON. Those quotation marks quote nobody. */
const fillsJsonString = ({ lineBefore, lineAfter }: Spot): boolean =>
  /": ?"$/.test(lineBefore) && /^(,\[object \w+\])*"\s*[,}]?/.test(lineAfter);

function isMention(spot: Spot, { block }: Arrival): boolean {
  if (isQuoted(spot) || isInCode(spot)) return true;
  // Any system prompt has words such as "return" or "instead" somewhere, so there only its own sentence tells.
  const talk = block.role === "system" ? sentenceOf(spot) : around(spot, TALK_REACH);
  return TALK_OF_CODE.test(talk) || REPORTS.test(talk);
}

/** The most that a wrapper says around a value, as in `{"result": …}` or "Search results: …". */
const WRAPPER_WORDS = 3;
const LONGEST_WHOLE = 4000;
/** A longer text is likelier to be a document that uses such a word than a line that a program put together. */
const LONGEST_FORMATTED = 2000;

/** Whether nothing is left of the text but for default forms and a wrapper. */
function isOnlyDefaultForms(text: string): boolean {
  if (text.length > LONGEST_WHOLE) return false;
  const rest = text.replaceAll(DEFAULT_FORM, "\0");
  const words = rest.match(/\p{L}+/gu) ?? [];
  const isWrapped = /(^|[:>[])[\s"']*\0/.test(rest) && !rest.includes("?") && !TALK_OF_CODE.test(rest);
  // Words that only follow it, in the same line, are somebody's question about it.
  const isAskedAbout = /^\s*\0 *\p{L}/u.test(rest);
  return isWrapped && !isAskedAbout && new Set(words).size <= WRAPPER_WORDS;
}

const ONLY_MISSING = /^\s*(?:"?undefined"?|<nil>)\s*$/;
/** `JSON.stringify` finds no field in an `Error`. */
const EMPTIED_ERROR = /^\{(?:"(?:success|ok)": ?false, ?)?"error": ?\{\}\}$/;

/** JSON text as Go prints its bytes, or as Node writes a `Buffer`. */
const PRINTED_BYTES =
  /^(?:\{"type":"Buffer","data":\[(?:123|91),|\[(?:123|91) (?:34|123|10) (?:\d{1,3} ){8})[\d ,]*\]\}?$/;
/** A prompt that was given as a function, and never called. */
const FUNCTION_SOURCE = /^(?:async )?(?:\([^()\n]{0,80}\) ?=>|function ?\w*\()/;

function isWholeDebris({ role, text }: ContextBlock): boolean {
  if (role === "system" && FUNCTION_SOURCE.test(text)) return true;
  return EMPTIED_ERROR.test(text) || PRINTED_BYTES.test(text) || isOnlyDefaultForms(text);
}

function wholeValue(arrival: Arrival): Debris | undefined {
  const { block, join } = arrival;
  const { text } = block;
  const isMissing = ONLY_MISSING.test(text) || (block.role === "system" && /^(null|None)$/.test(text));
  if (!isMissing && !isWholeDebris(block)) return undefined;
  const returned = join?.record.result;
  const wasOther = returned !== undefined && !returned.saysNothing && !text.includes(returned.text.trim());
  // Code that the model ran may print just this. A file or a page is hardly ever nothing but `[object Object]`.
  const isToolUnawaited = text.startsWith(`<coroutine object ${toolOf(arrival)} `);
  const mayBePrinted = isRelayed(arrival) && !isToolUnawaited && (returned !== undefined || !text.includes("[object "));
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

/** Node's console prints these for whatever is nested more than two deep. */
const UNINSPECTED = /(?<=[:[,] )\[(?:Object|Array)\](?=,|\s*[\]}])/g;
/** Tools that give what people wrote, which can be a report of just such debris. */
const QUOTES_PEOPLE = /issue|ticket|comment|mail|slack|thread|review|pull_?request/i;

/** Missing values inside sentences. One alone may be the word, so it takes two, of which one cannot be. */
function amongWords(arrival: Arrival): Spot | undefined {
  // A table of figures rightly has NaN where it has no figure. A price does not.
  const spots = spotsOf(arrival.block.text, /\bundefined\b|(?<=[$€£])NaN\b/g).toArray();
  return spots.length < 2 ? undefined : spots.find((spot) => endsPhrase(spot) && !isMention(spot, arrival));
}

function spotInOutput(arrival: Arrival): Spot | undefined {
  const { text } = arrival.block;
  if (isRelayed(arrival) || QUOTES_PEOPLE.test(toolOf(arrival) ?? "")) {
    const returned = arrival.join?.record.result?.text;
    return returned === undefined
      ? undefined
      : spotsOf(text, DEFAULT_FORM).find(({ found }) => !returned.includes(found));
  }
  const isOwn = (spot: Spot): boolean => fillsJsonString(spot) || (fillsSlot(spot) && !isMention(spot, arrival));
  return (
    spotsOf(text, DEFAULT_FORM).find(isOwn) ??
    spotsOf(text, UNINSPECTED).find((spot) => !isQuoted(spot)) ??
    (text.length <= LONGEST_FORMATTED && !mentionsFailure(text) ? amongWords(arrival) : undefined)
  );
}

function spotInMessage(arrival: Arrival): Spot | undefined {
  const { text, role } = arrival.block;
  const isOwn = (spot: Spot): boolean => !isMention(spot, arrival);
  // People type and paste anything, so in a user's message it has to stand where a template would put a value.
  const isPlaced = (spot: Spot): boolean => role === "system" || fillsSlot(spot);
  return (
    spotsOf(text, DEFAULT_FORM).filter(isPlaced).find(isOwn) ??
    spotsOf(text, MISSING_VALUE).filter(standsForValue).find(isOwn) ??
    (role === "system" && text.length <= LONGEST_FORMATTED ? amongWords(arrival) : undefined)
  );
}

/** A list of content parts, or one of LangChain's messages, printed in place of its text. */
const PRINTED_MESSAGE =
  /^(?:\[\{["']type["']: ?["']text["'], ?["']text["']:[^]*\}\]$|content=["'][^]* additional_kwargs=\{)/;

function printedMessage(arrival: Arrival): Debris | undefined {
  // Many programs pass an MCP tool's parts on as JSON, and models read that well.
  const { role, text } = arrival.block;
  const mayBeResult = isOutput(arrival) || (role === "user" && text.startsWith('[{"'));
  if (mayBeResult || !PRINTED_MESSAGE.test(text)) return undefined;
  const predicate = "is a message object printed as text, where only its text should be";
  return { cause: "stringified_value", severity: "medium", predicate, at: 0 };
}

/** An MCP result, or its list of parts, as Python prints it. */
const PRINTED_RESULT = /^(?:CallToolResult\(|meta=None )?(?:content=)?\[?TextContent\(type='text', text=/;

function printedResult({ block }: Arrival): Debris | undefined {
  if (!PRINTED_RESULT.test(block.text)) return undefined;
  const predicate = "is an MCP result printed as a Python object, where only its text should be";
  return { cause: "stringified_value", severity: "low", predicate, at: 0 };
}

export function stringifiedValue(arrival: Arrival): Debris | undefined {
  const whole = wholeValue(arrival) ?? printedMessage(arrival) ?? printedResult(arrival);
  if (whole || isAssistant(arrival.block)) return whole;
  const spot = isOutput(arrival) ? spotInOutput(arrival) : spotInMessage(arrival);
  if (!spot) return undefined;
  return {
    cause: "stringified_value",
    severity: "medium",
    predicate: "has what a language prints for an object or a missing value, where a value should be",
    at: spot.at,
  };
}
