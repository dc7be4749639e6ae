// Tells an edit that a clock, a counter or an id made from one that changed the wording.

const CALENDAR_WORD =
  /^\W?((mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?|jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(tember)?|oct(ober)?|nov(ember)?|dec(ember)?|[ap]m)\W?$/i;
/** A time of day, a date, a long number, or a run of letters and digits. */
const STAMP = /\d:\d\d|\d[-/.]\d\d?[-/.]\d|\d{6}|\d[a-z]{1,8}\d|[a-z]\d{1,8}[a-z]/i;

const isFigure = (word: string): boolean => /\d/.test(word) || CALENDAR_WORD.test(word);

/** `stamp` for a time or an id. `number` for any other figure, which a person may have changed. Undefined for wording. */
export function changedFigures(was: string, now: string): "stamp" | "number" | undefined {
  const before = was.split(/\s+/);
  const after = now.split(/\s+/);
  if (before.length !== after.length) return undefined;
  const changed = after.filter((word, at) => word !== before[at]);
  const replaced = before.filter((word, at) => word !== after[at]);
  if (changed.length === 0 || !changed.every(isFigure) || !replaced.every(isFigure)) return undefined;
  return changed.some((word) => STAMP.test(word) || CALENDAR_WORD.test(word)) ? "stamp" : "number";
}
