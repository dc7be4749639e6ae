// What is compared of a text when there are no embeddings.

export interface Features {
  /** Its distinct words and identifier parts, hashed, without the commonest English words. */
  terms: Set<number>;
  /** Each run of four words, hashed. A shorter text is one run, and a blank one has none. */
  shingles: number[];
}

/** A longer text is judged by its start and its end. */
export const READ_LENGTH = 32_000;
const SHINGLE_WORDS = 4;
const STEM_LENGTH = 6;

/** Scripts without spaces are read two characters at a time. Other words end where camelCase or digits begin. */
const WORD =
  /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]{1,2}|\p{Lu}+(?!\p{Ll})|\p{Lu}?[\p{Ll}\p{M}]+|[\p{Lo}\p{M}]+|\p{N}+/gu;
const ASCII_WORD = /[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+/g;

/** Chinese characters are terms one by one, because nothing marks where a word starts and each has a meaning. */
const HAN = /\p{sc=Han}/gu;
const COMMON_HAN = "的了是我你您他她它们这那在有和也就都不吗呢吧个一请好把被给对到要会可以为";

const COMMON = new Set(
  `about after again all also and any are because been before being both but can could did does doing done each for from
  get had has have here how into its just let like make may more most much must need not now off once one only other our
  out over please same see should since some such than thank thanks that the their them then there these they this those
  through too under until use used using very want was way well were what when where which while who why will with would
  yes you your`.split(/\s+/),
);

/** FNV-1a, cut to 30 bits so that engines keep it as a small integer. */
export function hashText(text: string, length = text.length): number {
  let hash = 0x811c9dc5;
  for (let at = 0; at < length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193);
  return hash >>> 2;
}

/** The text, or its start and its end if it is longer than `length`. */
export const endsOf = (text: string, length: number): string =>
  text.length <= length ? text : `${text.slice(0, length / 2)} ${text.slice(-length / 2)}`;

/** Only the start of a word is hashed, without a plural's "s", so that its inflections are one term. */
function stemLength(word: string): number {
  const isPlural = word.length > 3 && word.endsWith("s");
  return Math.min(isPlural ? word.length - 1 : word.length, STEM_LENGTH);
}

export function featuresOf(whole: string): Features {
  // In JSON text an escaped line end would join the next word.
  const text = endsOf(whole, READ_LENGTH).replace(/\\[nrt]/g, " ");
  const terms = new Set<number>();
  const shingles: number[] = [];
  const hashes: number[] = [];
  for (const found of text.match(/[^ -~\s]/.test(text) ? WORD : ASCII_WORD) ?? []) {
    const word = found.toLowerCase();
    hashes.push(hashText(word));
    const count = hashes.length;
    if (count >= SHINGLE_WORDS) {
      let shingle = 0;
      for (let at = count - SHINGLE_WORDS; at < count; at++) shingle = Math.imul(shingle ^ hashes[at]!, 0x9e3779b1) + 1;
      shingles.push(shingle >>> 2);
    }
    // No Chinese character comes before U+2E00, which spares other words the search.
    const characters = word.charCodeAt(0) > 0x2e00 ? word.match(HAN) : null;
    if (characters) {
      for (const character of characters) if (!COMMON_HAN.includes(character)) terms.add(hashText(character));
      continue;
    }
    // A word of one or two characters counts only in Thai, which starts at U+0E00, and the scripts after it.
    const isTerm = word.length >= 3 ? !COMMON.has(word) : word.charCodeAt(0) > 0xe00;
    if (isTerm) terms.add(hashText(word, stemLength(word)));
  }
  if (shingles.length === 0 && text.trim() !== "") shingles.push(hashText(text.trim()));
  return { terms, shingles };
}

/** The terms that two texts share, as a part of the smaller set, so that a long text is no further from a short one. */
export function overlap(a: Set<number>, b: Set<number>): number {
  const small = a.size <= b.size ? a : b;
  const large = small === a ? b : a;
  let shared = 0;
  for (const term of small) if (large.has(term)) shared++;
  return shared / (small.size || 1);
}
