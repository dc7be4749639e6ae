// The longest common subsequence of two lists of keys.
import { diffArrays } from "diff";

/** Indexes into an earlier list and a later one. */
export type Pair = [before: number, after: number];

/** Past this many edits the shortest script costs too much, and keys are matched in order instead. */
const MAX_EDITS = 1000;

/** Undefined if the lists differ by too many edits. */
function matchByShortestEdit(before: string[], after: string[]): Pair[] | undefined {
  const parts = diffArrays(before, after, { maxEditLength: MAX_EDITS });
  if (!parts) return undefined;
  const pairs: Pair[] = [];
  let beforeAt = 0;
  let afterAt = 0;
  for (const { added, removed, count } of parts) {
    if (!added && !removed) for (let step = 0; step < count; step++) pairs.push([beforeAt + step, afterAt + step]);
    if (!added) beforeAt += count;
    if (!removed) afterAt += count;
  }
  return pairs;
}

/** Matches each key with its first occurrence after the previous match. */
function matchInOrder(before: string[], after: string[]): Pair[] {
  const places = Map.groupBy(after.keys(), (index) => after[index]);
  const pairs: Pair[] = [];
  let lastMatch = -1;
  for (const [index, key] of before.entries()) {
    const queue = places.get(key) ?? [];
    while (queue[0] !== undefined && queue[0] <= lastMatch) queue.shift();
    if (queue[0] === undefined) continue;
    lastMatch = queue[0];
    pairs.push([index, lastMatch]);
  }
  return pairs;
}

/** The keys that `others` has too, and their indexes. */
function alsoIn(keys: string[], others: string[]): { keys: string[]; indexes: number[] } {
  const known = new Set(others);
  const indexes = [...keys.keys()].filter((index) => known.has(keys[index]!));
  return { keys: indexes.map((index) => keys[index]!), indexes };
}

/** The places of the most keys that both lists have in the same order. */
export function commonKeys(before: string[], after: string[]): Pair[] {
  // Keys that only one side has cannot match, and leaving them out keeps the edit script short.
  const left = alsoIn(before, after);
  const right = alsoIn(after, before);
  const pairs = matchByShortestEdit(left.keys, right.keys) ?? matchInOrder(left.keys, right.keys);
  return pairs.map(([leftAt, rightAt]) => [left.indexes[leftAt]!, right.indexes[rightAt]!]);
}
