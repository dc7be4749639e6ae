// Finds the place where a text says that it is only part of what there was.
import { isFenced, isInCode, type Spot, spotsOf } from "./mentions.ts";

const AMOUNT = String.raw`~?\d[\d,.]{0,14} ?[kKM]?`;
const UNIT = String.raw`(?:lines?|char(?:acter)?s?|bytes?|[KM]i?B|tokens?|words|rows|items|results|matches|entries|files)`;
const CUT = String.raw`(?:truncated|omitted|elided|clipped|snipped|trimmed|cut off|not shown)`;
const WHOLE = String.raw`(?:output|result|response|content|file|text|log|observation|stdout|stderr|message)s?`;

/** Each says enough by itself, wherever it stands. */
const STATEMENTS = [
  // "125955 chars truncated", "truncated 40 lines", "truncated to stay below 20000 characters".
  String.raw`(?<![\d,.])${AMOUNT} ?(?:more |additional |earlier )?${UNIT} (?:(?:were|was|have been) )?${CUT}`,
  String.raw`(?:${CUT}|capped):? (?:(?:to|at|after|from|the|last|first|middle|stay|below) ){0,3}${AMOUNT} ?${UNIT}\b`,
  // "[truncated]", "<response clipped>", "... output truncated ...".
  String.raw`(?:[[<(]|\.\.\.|…)[ ._]{0,4}(?:(?:tool|rest of|remaining|the) )?(?:${WHOLE} )?(?:(?:was|is|has been) )?(?:truncated|clipped)(?: ?(?:[\]>):]|\.\.\.|…|$)|,? (?:due|for|to|at|because|by|[-–—]))`,
  // "[内容过长，已截断]".
  String.raw`(?:[[(（【]|\.\.\.|…)[^\n[\]]{0,16}[已被]截断`,
];
/** Each is also ordinary English, so it counts only where it opens a line or a note. */
const NOTICES = [
  String.raw`${WHOLE} (?:of your last command )?(?:(?:is|was|has been|were|are) )?(?:too (?:large|long|big)|truncated)`,
  String.raw`truncated ${WHOLE}`,
  String.raw`${WHOLE} (?:\([^()\n]{1,30}\) )?exceed(?:s|ed) (?:the )?(?:max|limit|\d)`,
];
/** "Showing lines 1-200 of 2600", "lines 601-2600 (50KB limit)", "showing first 100 of 512 results", "... 40 more items". */
const RANGES = [
  String.raw`\b(?:lines|rows|bytes|characters) \d[\d,]{0,12} ?(?:-|–|to) ?\d[\d,]{0,12}(?: (?:out )?of ~?\d[\d,]{0,12})?`,
  String.raw`\bshowing (?:only )?(?:the )?(?:first|last) ${AMOUNT} ?(?:${UNIT} )?(?:out )?of ${AMOUNT}`,
  String.raw`(?:\.\.\.|…|\[) ?\(?(?:and )?${AMOUNT} ?more ${UNIT}\b`,
];

const anyOf = (patterns: string[]): RegExp => new RegExp(patterns.join("|"), "gim");
const STATEMENT = anyOf(STATEMENTS);
const NOTICE = anyOf(NOTICES);
const RANGE = anyOf(RANGES);
/** Far quicker than the patterns, and most texts have none of these. */
const CUT_WORD =
  /truncated|omitted|elided|clipped|snipped|trimmed|cut off|not shown|capped|too (?:large|long|big)|exceed|截断/i;

const OPENS_NOTE =
  /(?:^|[[<(>]|\\n|":\s?")[\s*_.]{0,8}(?:(?:warning|note|important|error)\W{1,3})?(?:(?:the|this|tool|command|file|mcp) ){0,2}$/i;
const NAMES_LIMIT = /\b(limit|capped|max(imum)?)\b/i;

/** Whether the words are in a string or a comment of source code, or are quoted in prose. */
function isMention(spot: Spot): boolean {
  const { lineBefore, lineAfter, found } = spot;
  // A cut falls anywhere, even in a line of code, and brings its own ellipsis and figure.
  const isSpliced =
    /\d/.test(found) && /(…|\.\.\.)[ [(]{0,2}$/.test(lineBefore) && !/["'`](…|\.\.\.)\W{0,2}$/.test(lineBefore);
  if (isSpliced) return false;
  const isInString = /(?<!":\s?)["'`](\\n|[ .…[(]){0,8}$/.test(lineBefore) && /^[^"'`]{0,40}["'`]/.test(lineAfter);
  // In JSON text a line break is an escape, and what precedes it is another line.
  const ownLine = {
    ...spot,
    lineBefore: lineBefore.split("\\n").at(-1) ?? "",
    lineAfter: lineAfter.split("\\n")[0] ?? "",
  };
  const endsText = spot.at + found.length >= spot.text.trimEnd().length - 4;
  const endsTemplate = /^\W{0,4}`/.test(lineAfter);
  return isInString || endsTemplate || (!endsText && isInCode(ownLine));
}

function statesPart(spot: Spot, askedForRange: boolean): boolean {
  const { found, lineBefore, lineAfter } = spot;
  if (/more/i.test(found)) return !askedForRange && /^\W*($|n|in file)/.test(lineAfter);
  if (!/(?:^|[[(@]|\\n|\. |":\s?")\s*(?:(?:showing|displaying|read|only)\W{1,2}){0,2}$/i.test(lineBefore)) return false;
  const numbers = (found.match(/\d[\d,]*/g) ?? []).map((each) => Number(each.replaceAll(",", "")));
  const [first = 0, last = 0, total] = numbers;
  if (/^showing/i.test(found)) return !askedForRange && first < last;
  const isWhole = total !== undefined && first <= 1 && last >= total;
  if (isWhole) return false;
  return NAMES_LIMIT.test(lineBefore + lineAfter) || (total !== undefined && !askedForRange);
}

/** A string of JSON, or the start of one that the text ends in. */
const JSON_STRING = /"[^"\\]*(?:\\.?[^"\\]*)*(?:"|$)/g;
/** No limit is lower, and a shorter text that does not close is a fragment by intent. */
const SHORTEST_CUT_JSON = 400;
/** A longer result was not held to a limit, and is not worth reading through. */
const LONGEST_CUT_JSON = 200_000;

/** Whether the text opens as JSON and ends before that closes, which shows a cut in any language. */
export function isUnclosedJson(text: string): boolean {
  if (text.length < SHORTEST_CUT_JSON || text.length > LONGEST_CUT_JSON || !/^(\[\s*)?\{\s*"/.test(text)) return false;
  const structure = text.replaceAll(JSON_STRING, "");
  return structure.split(/[[{]/).length > structure.split(/[\]}]/).length && !/[\]}]\s*$/.test(text);
}

interface Circumstances {
  /** Whether the model asked for a part, so that getting one is no cut unless a limit is named. */
  askedForRange: boolean;
  /** Whether a person may have written the text. A marker in a code block is then something that they pasted. */
  mayBeTyped: boolean;
}

export function findAnnouncedCut(text: string, { askedForRange, mayBeTyped }: Circumstances): Spot | undefined {
  const isOwn = (spot: Spot): boolean => !isMention(spot) && !(mayBeTyped && isFenced(spot));
  const hasCutWord = CUT_WORD.test(text);
  const statement = hasCutWord ? spotsOf(text, STATEMENT).find(isOwn) : undefined;
  if (statement || mayBeTyped) return statement;
  const notice = hasCutWord
    ? spotsOf(text, NOTICE).find((spot) => OPENS_NOTE.test(spot.lineBefore) && isOwn(spot))
    : undefined;
  return notice ?? spotsOf(text, RANGE).find((spot) => statesPart(spot, askedForRange) && isOwn(spot));
}
