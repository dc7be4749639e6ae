// Whether two texts can be compared by their words. A translation shares none, however well it keeps the meaning.
import { wordsOf } from "../text/similarity.ts";

const SCRIPTS = [
  "Latin",
  "Han",
  "Cyrillic",
  "Arabic",
  "Hangul",
  "Hiragana",
  "Devanagari",
  "Thai",
  "Greek",
  "Hebrew",
].map((name) => new RegExp(`\\p{sc=${name}}`, "gu"));

const ENGLISH = new Set(
  "the of and to is was were for with that this it be are by from not you my what how".split(" "),
);
/** English prose has about a third of its words in that list, and other languages next to none. */
const ENGLISH_SHARE = 0.1;
const READ_LENGTH = 2000;
/** A language's commonest words are its shortest. */
const SHORT_WORD = 3;

/** The scripts that make up a fair part of the text. Identifiers and names bring some Latin letters into any. */
function scriptsOf(text: string): string {
  const counts = SCRIPTS.map((script) => text.match(script)?.length ?? 0);
  const total = counts.reduce((a, b) => a + b);
  return counts.flatMap((count, index) => (index > 0 && count > total / 8 ? index : [])).join();
}

const isEnglish = (words: string[]): boolean =>
  words.filter((word) => ENGLISH.has(word)).length >= ENGLISH_SHARE * words.length;

export function isSameLanguage(a: string, b: string): boolean {
  const [first = "", second = ""] = [a, b].map((text) => text.slice(0, READ_LENGTH));
  const scripts = scriptsOf(first);
  if (scripts !== scriptsOf(second)) return false;
  if (scripts !== "") return true;
  const [firstWords = [], secondWords = []] = [first, second].map(wordsOf);
  if (isEnglish(firstWords) || isEnglish(secondWords)) return isEnglish(firstWords) && isEnglish(secondWords);
  const shortWords = (words: string[]): Set<string> => new Set(words.filter((word) => word.length <= SHORT_WORD));
  return shortWords(firstWords).intersection(shortWords(secondWords)).size >= 2;
}
