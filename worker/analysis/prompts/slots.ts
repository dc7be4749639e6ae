// Folds the parts of a prompt that a program fills in for each call, so that what is left is what its author wrote.

/** What stands for a folded part. */
const SLOT = "‹…›";

const MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}\\.?";
const DAY = "\\d{1,2}(?:st|nd|rd|th)?";
const NAME = "\\p{Lu}[\\p{Ll}'’-]{1,30}(?: \\p{Lu}[\\p{Ll}'’-]{1,30}){0,2}";
/** Words for what is known of one user or one run. */
const PERSONAL =
  "name|user(?:name)?|customer|client|caller|account|e-?mail|phone|address|location|city|country|time ?zone|locale|plan|tier|balance|cwd|directory|branch|session|date|time|today|id";

/** Each matches a slot and nothing else. All are bounded, so that none takes long on a hostile text. */
const SLOT_PATTERNS = [
  // Sections that are filled from elsewhere.
  /(?<=<(env|environment|context|memor(?:y|ies)|documents?|user_?(?:info|profile|context))>)[^<]{1,20000}(?=<\/\1>)/giu,
  // A field such as "Customer name: Ada".
  new RegExp(`(?<=^[-*\\s]{0,8}(?:[\\p{L}'’]{1,20}[ _]){0,3}(?:${PERSONAL})\\*{0,2}: )\\S[^\\n]{0,80}$`, "gimu"),
  new RegExp(
    `(?<=\\b(?:name is|talking (?:to|with)|speaking (?:to|with)|chatting with|helping|assisting|[Uu]ser(?: is)?|[Cc]ustomer(?: is)?) )${NAME}`,
    "gu",
  ),
  /\b[\w.+-]{1,64}@[\w-]{1,64}\.[\w.-]{0,64}\w/gu,
  // Dates and times, in digits and in English.
  /\b\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}(?:[T ]\d\d:\d\d[\d:.]{0,13}(?:Z|[+-]\d\d:?\d\d)?)?/gu,
  new RegExp(
    `(?:\\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? )?\\b(?:${MONTH} ${DAY},?|${DAY} (?:of )?${MONTH},?) \\d{4}`,
    "gu",
  ),
  /(?<=\b(?:[Tt]oday is|[Ii]t is|[Ii]t's) )(?:(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day|\d{1,2}:\d\d(?: ?[AP]M)?)/gu,
  /\b\d{1,2}:\d\d:\d\d(?:\.\d{1,9})?(?: ?[AP]M)?|(?<=‹…›,? (?:at )?)\d{1,2}:\d\d(?: ?[AP]M)?/gu,
  // Ids: a UUID, a long run of letters and digits, a long number, or a short name with a number such as c_81.
  /\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b/giu,
  /\b(?:[a-z]{1,12}[_-])?(?=[a-z\d]{0,200}\d[a-z]{0,200}\d)[a-z\d]{7,200}\b|\b[a-z]{1,12}_\d{1,12}\b/giu,
];

/** A shorter metadata value is in a text by chance, and a word in lower case is as likely the author's. */
const isTellingValue = (value: string): boolean => value.length >= 3 && /[\d\p{Lu}@_]/u.test(value);

/** `values` are those of the call's metadata, which often names the very user that the prompt does. */
export function foldSlots(text: string, values: string[] = []): string {
  let folded = text;
  for (const pattern of SLOT_PATTERNS) folded = folded.replaceAll(pattern, SLOT);
  for (const value of values.filter(isTellingValue)) folded = folded.replaceAll(value, SLOT);
  return folded;
}

const NAME_OR_NUMBER = new RegExp(`(?<=[\\p{Ll},:] )${NAME}|\\d[\\d.,]*`, "gu");

/**
 * Folds every name and number too. That finds the slots that `foldSlots` cannot know, and hides some deliberate edits. So
 * it is used only where many prompts turn out to differ in nothing else.
 */
export const foldNamesAndNumbers = (folded: string): string => folded.replaceAll(NAME_OR_NUMBER, SLOT);
