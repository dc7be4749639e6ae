/** New bytes, or `[offset, length]` to copy from the base. */
export type Piece = Uint8Array | [number, number];

/** The width of the rolling hash, and so the shortest match that the search can find. */
const BLOCK = 32;

/** A shorter copy saves next to nothing over the bytes themselves. */
const MIN_COPY = 16;

/** Roughly what the two numbers of a copy take. */
const COPY_BYTES = 12;

/**
 * Adds a byte to the hash of the last BLOCK bytes. The multiplier is even, so each round shifts older bytes one bit
 * further up. After BLOCK rounds a byte has left the 32-bit state, and nothing needs subtracting.
 */
export const roll = (hash: number, byte: number): number => Math.imul(hash + byte, 0x9e3779b2);

/** In UTF-8, every byte of a character but its first has the form 10xxxxxx. */
export const isInsideCharacter = (bytes: Uint8Array, at: number): boolean => (bytes[at]! & 0xc0) === 0x80;

/**
 * A hash table of `count` blocks of `base`, the first of which begins at `start`. A block's slot is its hash without
 * the lowest `unusedBits`. The slot holds the offset of the block's end, and an empty slot holds 0.
 */
function indexBlocks(base: Uint8Array, start: number, count: number, unusedBits: number): Int32Array {
  const blockEnds = new Int32Array(2 ** (32 - unusedBits));
  // It is filled backwards, so that of equal blocks the first stays: that one has the longest run after it.
  for (let end = start + count * BLOCK; end > start; end -= BLOCK) {
    let hash = 0;
    for (let at = end - BLOCK; at < end; at++) hash = roll(hash, base[at]!);
    blockEnds[hash >>> unusedBits] = end;
  }
  return blockEnds;
}

/**
 * Describes `target` as pieces of `base` and new bytes, in time linear in their sizes.
 *
 * It knows nothing of JSON: it takes the common start and end, then looks for the blocks of the rest of `base` in
 * the rest of `target`, and grows each hit both ways. Pieces never split a UTF-8 character, so the new bytes of a
 * text are text.
 */
export function findPieces(base: Uint8Array, target: Uint8Array): Piece[] {
  const pieces: Piece[] = [];
  /** How much of `target` the pieces describe so far. */
  let covered = 0;

  /** Adds `target[start, end)` as a copy from `shift` bytes further on in the base, after any new bytes before it. */
  function addCopy(start: number, end: number, shift: number): void {
    while (start < end && isInsideCharacter(target, start)) start++;
    while (end > start && isInsideCharacter(target, end)) end--;
    if (end - start < MIN_COPY) return;
    if (start > covered) pieces.push(target.subarray(covered, start));
    pieces.push([start + shift, end - start]);
    covered = end;
  }

  // The middle is what lies between the common start and the common end. In the base it ends `growth` bytes sooner.
  const shorterLength = Math.min(base.length, target.length);
  const growth = target.length - base.length;
  let middleStart = 0;
  while (middleStart < shorterLength && base[middleStart] === target[middleStart]) middleStart++;
  let middleEnd = target.length;
  while (
    middleEnd > middleStart &&
    middleEnd - growth > middleStart &&
    base[middleEnd - growth - 1] === target[middleEnd - 1]
  ) {
    middleEnd--;
  }
  addCopy(0, middleStart, 0);

  const blockCount = Math.floor((middleEnd - growth - middleStart) / BLOCK);
  if (blockCount > 0) {
    // This gives the table between two and four slots for each block.
    const unusedBits = Math.clz32(blockCount * 2);
    const blockEnds = indexBlocks(base, middleStart, blockCount, unusedBits);

    let hash = 0;
    let at = middleStart;
    while (at < middleEnd) {
      hash = roll(hash, target[at]!);
      at++;
      const blockEnd = blockEnds[hash >>> unusedBits]!;
      if (at <= covered || blockEnd === 0) continue;

      // Hashes collide, so the bytes are compared: backwards for a whole block, and on as far as what is covered.
      const shift = blockEnd - at;
      let start = at;
      while (start > 0 && (start > covered || at - start < BLOCK) && target[start - 1] === base[start - 1 + shift]) {
        start--;
      }
      if (at - start < BLOCK) continue;
      let end = at;
      while (end < middleEnd && target[end] === base[end + shift]) end++;
      addCopy(Math.max(start, covered), end, shift);
      // The search goes on from a block before the match's end. In repetitive text, only a block that spans the
      // difference shows where in the base the next match is.
      at = Math.max(at, end - BLOCK);
    }
  }

  addCopy(middleEnd, target.length, -growth);
  if (covered < target.length) pieces.push(target.subarray(covered));
  return pieces;
}

/** Roughly how many bytes `pieces` take to send or store. */
export const weigh = (pieces: Piece[]): number =>
  pieces.reduce((sum, piece) => sum + (Array.isArray(piece) ? COPY_BYTES : piece.length), 0);
