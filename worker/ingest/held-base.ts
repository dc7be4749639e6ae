// The `base` that `POST /v1/chunks` gives: a name for some held chunks, joined together.
//
// It is made only of what the caller has asked, so it tells nothing more, and the service need not remember it. It has the
// first id and the length of each run, and a digest of all the ids. The digest proves that the caller knows every chunk,
// so a run cannot be stretched over a neighbour. A stored request's SHA-256 would not do: a delta may copy any of its bytes.
import { MAX_CHUNKS } from "../../sdk/src/core/chunks.ts";
import type { Piece } from "../../sdk/src/core/delta.ts";
import { ServiceError } from "../errors.ts";
import { sha256 } from "../text.ts";
import { addCopy, type Chunk, firstEndingAfter, idOf, positionsOf, type Run } from "./chunks.ts";

const PREFIX = "chunks:";

export const isHeldBase = (base: string): boolean => base.startsWith(PREFIX);

const digestOf = (ids: string[]): string => sha256(ids.join()).slice(0, 16);

export function nameHeldBase(ids: string[], runs: Run[]): string {
  const digest = digestOf(runs.flatMap(({ first, count }) => ids.slice(first, first + count)));
  return PREFIX + [digest, ...runs.map(({ first, count }) => `${ids[first]}.${count}`)].join();
}

/** The chunks that `base` names, if they are all among the `held` ones. */
export function findHeldBase(base: string, held: Chunk[]): Chunk[] | undefined {
  const [digest, ...runs] = base.slice(PREFIX.length).split(",", MAX_CHUNKS + 1);
  const positions = positionsOf(held);
  const chunks: Chunk[] = [];
  for (const run of runs) {
    const [id = "", count] = run.split(".", 2);
    const first = positions.get(id);
    if (first === undefined || chunks.length >= MAX_CHUNKS) return undefined;
    chunks.push(...held.slice(first, first + Number(count)));
  }
  return chunks.length > 0 && digestOf(chunks.map(idOf)) === digest ? chunks : undefined;
}

/** Turns pieces that copy from `chunks`, joined together, into pieces that copy from the request that holds them. */
export function relocate(pieces: Piece[], chunks: Chunk[]): Piece[] {
  const joined: Chunk[] = [];
  let size = 0;
  for (const [, length, id] of chunks) {
    joined.push([size, length, id]);
    size += length;
  }

  const relocated: Piece[] = [];
  for (const [position, piece] of pieces.entries()) {
    if (!Array.isArray(piece)) {
      if (piece.length > 0) relocated.push(piece);
      continue;
    }
    let [from] = piece;
    const end = from + piece[1];
    if (end > size) {
      throw new ServiceError(
        "invalid_delta",
        `request_delta.ops[${position}] copies past the end of the held chunks. Send the whole request.`,
      );
    }
    for (let index = firstEndingAfter(joined, from); from < end; index++) {
      const [at, length] = joined[index]!;
      const copied = Math.min(end, at + length) - from;
      addCopy(relocated, chunks[index]![0] + from - at, copied);
      from += copied;
    }
  }
  return relocated;
}
