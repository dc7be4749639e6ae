// Folds the parts of a prompt that a program fills in for each call, so that what is left is what its author wrote.

/** What stands for a folded part. */
const SLOT = "‹…›";

const MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}\\.?";
const DAY = "\\d{1,2}(?:st|nd|rd|th)?";
const NAME = "\\p{Lu}[\\p{Ll}'’-]{1,30}(?: \\p{Lu}[\\p{Ll}'’-]{1,30}){0,2}";
/** Words for what is known of one user or one run. */
const PERSONAL =
  "name|user(?:name)?|customer|client|caller|account|e-?mail|phone|address|location|city|country|time ?zone|locale|plan|tier|balance|cwd|directory|branch|session|date|time|today|id";

/** The tags of a section that is filled from elsewhere, such as `<context>` or `<working_memory_data>`. */
const SECTION_TAG =
  /<(\/?)((?:[a-z]{1,20}[_-]){0,2}(?:env|environment|context|memor(?:y|ies)|observations|documents?|user_?(?:info|profile))(?:[_-]data)?)>/gi;

/** A section begins at the last tag that opens it, since the author's own words may mention the tag before that. */
function foldSections(text: string): string {
  const starts = new Map<string, number>();
  const sections: { start: number; end: number }[] = [];
  for (const { 0: tag, 1: slash, 2: name = "", index } of text.matchAll(SECTION_TAG)) {
    const start = starts.get(name);
    if (!slash) starts.set(name, index + tag.length);
    if (!slash || start === undefined) continue;
    starts.delete(name);
    // It takes in the sections inside it, so that their number does not count.
    while ((sections.at(-1)?.start ?? -1) > start) sections.pop();
    if ((sections.at(-1)?.end ?? 0) <= start) sections.push({ start, end: index });
  }
  const kept = sections.map(({ start }, at) => text.slice(sections[at - 1]?.end ?? 0, start));
  return [...kept, text.slice(sections.at(-1)?.end ?? 0)].join(SLOT);
}

/** A line such as "Customer name: Ada". */
const FIELD = new RegExp(`^([-* \\t]{0,8}(?:[\\p{L}'’]{1,20}[ _]){0,3}(?:${PERSONAL})\\*{0,2}: )(\\S.{0,80})$`, "gimu");

/** "Response time: keep it under a minute" has the form of a field, and is an instruction. */
const isWording = (value: string): boolean =>
  value.split(" ").filter((word) => /^\p{Ll}+[.,]?$/u.test(word)).length > 2;

/** A name after words that introduce one. A capitalised "User" is left out, since headings such as "User Hints" have it. */
const INTRODUCED_NAME = new RegExp(
  `\\b(name is|(?:talking|speaking) (?:to|with)|chatting with|helping|assisting|user|customer|(?:[Uu]ser|[Cc]ustomer) is) ${NAME}`,
  "gu",
);

/** Each matches a slot and nothing else. All are bounded, so that none takes long on a hostile text. */
const SLOT_PATTERNS = [
  /(?<![\w.+-])[\w.+-]{1,64}@[\w-]{1,64}\.[\w.-]{0,64}\w/g,
  // Dates and times, in digits and in English.
  /\b\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}(?:[T ]\d\d:\d\d[\d:.]{0,13}(?:Z|[+-]\d\d:?\d\d)?)?/gu,
  new RegExp(
    `(?:\\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? )?\\b(?:${MONTH} ${DAY},?|${DAY} (?:of )?${MONTH},?) \\d{4}`,
    "gu",
  ),
  /(?<=\b(?:[Tt]oday is|[Ii]t is|[Ii]t's) )(?:(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day|\d{1,2}:\d\d(?: ?[AP]M)?)/gu,
  /\b\d{1,2}:\d\d:\d\d(?:\.\d{1,9})?(?: ?[AP]M)?|(?<=‹…›,? (?:at )?)\d{1,2}:\d\d(?: ?[AP]M)?/gu,
  // Ids: a UUID, a long run of letters and digits, a long number, or a short name with a number such as c_81.
  /\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b/gi,
  /\b(?:[a-z]{1,12}[_-])?(?=[a-z\d]{0,200}\d[a-z]{0,200}\d)[a-z\d]{7,200}\b|\b[a-z]{1,12}_\d{1,12}\b/gi,
];

/**
 * Whether a metadata value that is in a text was filled in there. One plain word, such as the plan "Pro", or a release such as
 * "1.1", is as likely the author's. Folding it would make one prompt into two: one for the calls that have the value.
 */
const isTellingValue = (value: string): boolean =>
  value.length >= 3 && /[\d\p{Lu}@_]/u.test(value) && !/^(?:\p{L}+|v?[\d.]{1,6})$/u.test(value);

const WORD_CHARACTER = /[\p{L}\d]/u;

/** Folds `value` where it is no part of a longer word. */
function foldValue(text: string, value: string): string {
  return text.replaceAll(value, (_, at: number) =>
    WORD_CHARACTER.test(text.charAt(at - 1) + text.charAt(at + value.length)) ? value : SLOT,
  );
}

/** `values` are those of the call's metadata, which often names the very user that the prompt does. */
export function foldSlots(text: string, values: string[] = []): string {
  let folded = foldSections(text)
    .replaceAll(FIELD, (line, label: string, value: string) => (isWording(value) ? line : label + SLOT))
    .replaceAll(INTRODUCED_NAME, `$1 ${SLOT}`);
  for (const pattern of SLOT_PATTERNS) folded = folded.replaceAll(pattern, SLOT);
  // The longest first, since one value may be part of another.
  const telling = values.filter(isTellingValue).sort((a, b) => b.length - a.length);
  for (const value of telling) folded = foldValue(folded, value);
  return folded;
}

/** A path, or a name such as that of a repository. */
const PATH = "(?<![\\w./-])[\\w.-]{0,100}/[\\w./-]{1,200}";
const NAME_OR_NUMBER = new RegExp(`${PATH}|(?<=[\\p{Ll},:] )${NAME}|\\d[\\d.,]*`, "gu");

/**
 * Folds every name, path and number too. That finds the slots that `foldSlots` cannot know, and hides some deliberate edits. So
 * it is used only where many prompts turn out to differ in nothing else.
 */
export const foldNamesAndNumbers = (folded: string): string => folded.replaceAll(NAME_OR_NUMBER, SLOT);
