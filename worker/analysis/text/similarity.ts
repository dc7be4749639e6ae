// Measures of how two texts relate, each linear in their length.

export function commonPrefix(a: string, b: string, fromA = 0, fromB = 0): number {
  const most = Math.min(a.length - fromA, b.length - fromB);
  let length = 0;
  while (length < most && a.charCodeAt(fromA + length) === b.charCodeAt(fromB + length)) length++;
  return length;
}

export function commonSuffix(a: string, b: string, endA = a.length, endB = b.length): number {
  const most = Math.min(endA, endB);
  let length = 0;
  while (length < most && a.charCodeAt(endA - 1 - length) === b.charCodeAt(endB - 1 - length)) length++;
  return length;
}

export const wordsOf = (text: string): string[] => text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];

const COMPARED_LENGTH = 20_000;

function wordPairs(text: string): Set<string> {
  const words = wordsOf(text.slice(0, COMPARED_LENGTH));
  return new Set(words.slice(1).map((word, index) => `${words[index]} ${word}`));
}

/** Whether one text reads as an edit of the other: at least half of the shorter is in the longer. */
export function related(a: string, b: string): boolean {
  const shorter = Math.min(a.length, b.length);
  if (shorter > 0 && commonPrefix(a, b) + commonSuffix(a, b) >= Math.max(shorter / 2, Math.min(shorter, 8)))
    return true;
  const first = wordPairs(a);
  const second = wordPairs(b);
  const shared = first.intersection(second).size;
  return shared >= 2 && shared >= Math.min(first.size, second.size) / 2;
}
