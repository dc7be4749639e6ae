/** New bytes, or `[offset, length]` to copy from the base. */
export type Piece = Uint8Array | [number, number];

/** The shortest match worth a copy, and the width of the rolling hash. */
const BLOCK = 32;

// The multiplier is even, so a byte has left the 32-bit state after BLOCK rounds and nothing needs subtracting.
const roll = (hash: number, byte: number): number => Math.imul(hash + byte, 0x9e3779b2);

/**
 * Describes `target` as pieces of `base` and new bytes, in time linear in their sizes.
 *
 * It knows nothing of JSON: it takes the common start and end, then looks for the blocks of the rest of `base` in
 * the rest of `target`, and grows each hit both ways. Pieces never split a UTF-8 character, so the new bytes of a
 * text are text.
 */
export function findPieces(base: Uint8Array, target: Uint8Array): Piece[] {
  const pieces: Piece[] = [];
  let done = 0;

  const midCharacter = (at: number): boolean => (target[at]! & 0xc0) === 0x80;
  /** Emits `target[start, end)` as a copy from `shift` bytes further on in the base, unless that saves nothing. */
  const copy = (start: number, end: number, shift: number): void => {
    while (start < end && midCharacter(start)) start++;
    while (end > start && midCharacter(end)) end--;
    if (end - start < BLOCK / 2) return;
    if (start > done) pieces.push(target.subarray(done, start));
    pieces.push([start + shift, end - start]);
    done = end;
  };

  const shorter = Math.min(base.length, target.length);
  const growth = target.length - base.length;
  let head = 0;
  while (head < shorter && base[head] === target[head]) head++;
  let tail = target.length;
  while (tail > head && tail - growth > head && base[tail - growth - 1] === target[tail - 1]) tail--;
  copy(0, head, 0);

  const blocks = Math.floor((tail - growth - head) / BLOCK);
  if (blocks > 0) {
    const spare = Math.clz32(blocks * 2);
    const blockEnds = new Int32Array(2 ** (32 - spare));
    // Filled backwards, so that of equal blocks the first stays: it has the longest run after it.
    for (let end = head + blocks * BLOCK; end > head; end -= BLOCK) {
      let hash = 0;
      for (let at = end - BLOCK; at < end; at++) hash = roll(hash, base[at]!);
      blockEnds[hash >>> spare] = end;
    }

    for (let at = head, hash = 0; at < tail;) {
      hash = roll(hash, target[at++]!);
      const shift = blockEnds[hash >>> spare]! - at;
      if (at <= done || shift === -at) continue;
      let start = at;
      while (start > 0 && (start > done || at - start < BLOCK) && target[start - 1] === base[start - 1 + shift])
        start--;
      if (at - start < BLOCK) continue;
      let end = at;
      while (end < tail && target[end] === base[end + shift]) end++;
      copy(Math.max(start, done), end, shift);
      // Go on from a block before the end: in repetitive text, the block that spans a difference is the telling one.
      at = Math.max(at, end - BLOCK);
    }
  }

  copy(tail, target.length, -growth);
  if (done < target.length) pieces.push(target.subarray(done));
  return pieces;
}

/** Roughly what `pieces` take to send or store. */
export const weigh = (pieces: Piece[]): number =>
  pieces.reduce((sum, piece) => sum + (Array.isArray(piece) ? 12 : piece.length), 0);
