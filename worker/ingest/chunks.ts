// The chunks of one request, as the service knows them.
import { CHUNK_ID_LENGTH, cutChunks, MAX_CHUNKS, MIN_CHUNK_BYTES } from "../../sdk/src/core/chunks.ts";
import type { Piece } from "../../sdk/src/core/delta.ts";
import { sha256 } from "../text.ts";

/** An array, because thousands are stored as JSON. `at` is its offset in the request. */
export type Chunk = [at: number, length: number, id: string];

export const idOf = ([, , id]: Chunk): string => id;

/** The index of the first chunk that ends after `offset`, by binary search. */
export function firstEndingAfter(chunks: Chunk[], offset: number): number {
  let low = 0;
  let high = chunks.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    const [at, length] = chunks[middle]!;
    if (at + length > offset) high = middle;
    else low = middle + 1;
  }
  return low;
}

function* chunksOfText(text: Uint8Array, offset: number): Generator<Chunk> {
  if (text.length < MIN_CHUNK_BYTES) return;
  let at = offset;
  for (const bytes of cutChunks(text)) {
    if (bytes.length >= MIN_CHUNK_BYTES) yield [at, bytes.length, sha256(bytes).slice(0, CHUNK_ID_LENGTH)];
    at += bytes.length;
  }
}

function* chunksOfCopy(base: Chunk[], [from, copied]: [number, number], offset: number): Generator<Chunk> {
  for (let index = firstEndingAfter(base, from); index < base.length; index++) {
    const [at, length, id] = base[index]!;
    if (at + length > from + copied) return;
    if (at >= from) yield [offset + at - from, length, id];
  }
}

/**
 * The chunks of a request, without reading any stored content: those cut from its new text, and those of its base that
 * it copies whole. Copied bytes never make a new chunk. If they did, a sender could join one stored byte to text of its
 * own, and learn that byte by asking about 256 chunks.
 */
export function chunksOf(pieces: Piece[], base: Chunk[] = []): Chunk[] {
  const chunks: Chunk[] = [];
  let offset = 0;
  for (const piece of pieces) {
    const isCopy = Array.isArray(piece);
    for (const chunk of isCopy ? chunksOfCopy(base, piece, offset) : chunksOfText(piece, offset)) {
      if (chunks.length === MAX_CHUNKS) return chunks;
      chunks.push(chunk);
    }
    offset += isCopy ? piece[1] : piece.length;
  }
  return chunks;
}

/** `count` chunks in a row, from `first` in a list of ids and from `heldFirst` among a stored request's chunks. */
export interface Run {
  first: number;
  heldFirst: number;
  count: number;
}

/** Where each id first comes. */
export function positionsOf(chunks: Chunk[]): Map<string, number> {
  return new Map(chunks.map((chunk, index): [string, number] => [idOf(chunk), index]).toReversed());
}

/** The runs of `ids` that are among the `held` chunks. Each begins at the first chunk that has its id. */
export function findRuns(ids: string[], held: Chunk[]): Run[] {
  const positions = positionsOf(held);
  const runs: Run[] = [];
  for (const [index, id] of ids.entries()) {
    const run = runs.at(-1);
    const next = run && run.first + run.count === index ? held[run.heldFirst + run.count] : undefined;
    const heldFirst = positions.get(id);
    if (run && next && idOf(next) === id) run.count++;
    else if (heldFirst !== undefined) runs.push({ first: index, heldFirst, count: 1 });
  }
  return runs;
}

/** Adds a copy to `pieces`. One that goes on where the last ends is joined to it. */
export function addCopy(pieces: Piece[], from: number, length: number): void {
  const last = pieces.at(-1);
  if (Array.isArray(last) && last[0] + last[1] === from) last[1] += length;
  else pieces.push([from, length]);
}
