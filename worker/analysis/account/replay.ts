// Whether a reply's text and arguments say the same when they are sent back as history. Programs store a reply in a form of
// their own, so only a change of meaning counts.
import { asText, isObject, parseJson } from "../../formats/json.ts";
import type { ContextBlock } from "../context/context.ts";
import { findEndCut } from "../text/cuts.ts";
import { wordsOf } from "../text/similarity.ts";
import { leavesOf, squash } from "../tools/result-match.ts";
import { stopsMidway } from "./losses.ts";
import type { ReplayedCall } from "./reply.ts";

/** Reasoning that a model writes into its text, and that programs rightly take out. */
const INLINE_THINKING = /<(think|thinking|reasoning|thought|scratchpad|analysis)>[^]*?<\/\1>|^[^]*<\/think>/gi;

/** A value that is shorter can be in a text by chance. */
const TELLING_VALUE = 12;
/** To keep less of plain prose than this is to lose it, as when only one piece of a stream is stored. */
const SMALLEST_KEPT_SHARE = 1 / 3;

/** Citations and stage directions, such as `[2]` or `[laughs]`, which programs take out before they store a reply. */
const MARKER = /\[[^[\]\n]{1,24}\]|【[^】\n]{1,40}】/g;
/** A label, a tag or a code block: the parts by which a program picks the answer out of a reply. */
const HAS_SECTIONS = /^[\p{L} *#]{2,24}:|<\/?\w+>|```/mu;

/** `cut_at_word` ends between two words, as a spoken reply does when its listener interrupts it. */
export type TextChange = "added_to" | "cut" | "cut_at_word" | "rewritten";

const wording = (text: string): string => wordsOf(text.replaceAll(INLINE_THINKING, "")).join(" ");

/** Whether a program would parse the text, and keep or render only parts of it. */
const isStructured = (text: string): boolean => /^\s*([[{<]|```)/.test(text);

/** Whether `now` is the end of `was` from inside its first sentence on, as when a stream's first piece is lost. */
function startsMidway(was: string, now: string): boolean {
  const lost = was.slice(0, -now.length);
  // A word in capitals, such as FINAL, is a signal to the program.
  return was.endsWith(now) && /^[\p{L}\p{N}][\p{L}\p{N} ,'’]*$/u.test(lost) && !/^[A-Z]{2,} $/.test(lost);
}

/** Undefined if the text is the same but for form, or is the part of the reply that a program would keep. */
export function textChangeOf(given: string, replayed: string): TextChange | undefined {
  if (given === replayed) return undefined;
  const was = wording(given);
  const now = wording(replayed);
  if (was === now || was === "") return undefined;
  // Pieces of a stream that were each trimmed have lost the spaces between them.
  if (squash(given) === squash(replayed))
    return wordsOf(now).length < wordsOf(was).length / 2 ? "rewritten" : undefined;
  if (now.includes(was)) return isStructured(replayed) ? undefined : "added_to";
  const spoken = given.replaceAll(INLINE_THINKING, "");
  if (isStructured(spoken) || wording(given.replaceAll(MARKER, "")) === now) return undefined;
  const cut = findEndCut(given.trim(), replayed.trim());
  if (cut?.marked || stopsMidway(given.trim(), replayed.trim())) {
    return `${was} `.startsWith(`${wording(replayed.replaceAll(MARKER, ""))} `) ? "cut_at_word" : "cut";
  }
  if (!was.includes(now)) return "rewritten";
  if (startsMidway(spoken.trim(), replayed.trim())) return "cut";
  // Whole lines or sentences were taken out. That is right for a stop marker or a made-up observation.
  return now.length < was.length * SMALLEST_KEPT_SHARE && !HAS_SECTIONS.test(spoken) ? "cut" : undefined;
}

/** Whether two values are one path or name, with and without what it starts from. */
const isSamePath = (a: string, b: string): boolean => !/\s/.test(a + b) && (a.endsWith(`/${b}`) || b.endsWith(`/${a}`));

/** A value of a call's arguments, as the model gave it and as it is sent back. */
export interface AlteredValue {
  was: string;
  now: string;
}

/** A program may turn "5" into 5, parse a list that was given as text, and move the model's notes into `text`. */
function isSameValue(was: unknown, now: unknown, text: string): boolean {
  const given = asText(was).trim();
  if (given === "" || given === "null") return true;
  if (now == null) return given.length >= TELLING_VALUE && text.includes(given);
  return squash(given) === squash(asText(now)) || isSamePath(given, asText(now));
}

/** The first value of `was` that `now` does not keep. Values that `now` adds are defaults, and do not count. */
function findAlteredValue(was: unknown, now: unknown, text: string): AlteredValue | undefined {
  const whole = { was: asText(was), now: asText(now) };
  if (Array.isArray(was)) {
    if (!Array.isArray(now) || now.length !== was.length) return whole;
    return was.map((each, index) => findAlteredValue(each, now[index], text)).find(Boolean);
  }
  if (!isObject(was)) return isSameValue(was, now, text) ? undefined : whole;
  if (!isObject(now)) return whole;
  return Object.entries(was)
    .map(([name, each]) => findAlteredValue(each, now[name], text))
    .find(Boolean);
}

/** Some servers stream all the arguments so far in each piece. Joined, those pieces end in what the model gave. */
function endsInWholeArguments(text: string): boolean {
  const [opening] = /^\{\s*"\w/.exec(text) ?? [];
  return opening !== undefined && isObject(parseJson(text.slice(text.lastIndexOf(opening))));
}

/** `text` is the text of the turn that the call is sent back in, if that is not the reply's own. */
export function alteredArgumentOf({ was, now }: ReplayedCall, text: string): AlteredValue | undefined {
  if (!now || was.key === now.key) return undefined;
  const given = parseJson(was.text || "{}");
  // Arguments that are not JSON have to be repaired or emptied before any provider takes them back.
  if (given === undefined) {
    const isEmptied = now.text === "" || now.text === "{}";
    return isEmptied && endsInWholeArguments(was.text) ? { was: was.text, now: now.text } : undefined;
  }
  return findAlteredValue(given, parseJson(now.text || "{}") ?? now.text, text);
}

/** Whether `text` holds what a call was given. Then the call was a way to return data, and was never meant to run. */
export function usesArguments(call: ContextBlock, text: string): boolean {
  const squashed = squash(text);
  const values = leavesOf(parseJson(call.text) ?? call.text).map((leaf) => squash(asText(leaf)));
  return [squash(call.text), ...values].some((value) => value.length >= TELLING_VALUE && squashed.includes(value));
}
