// Rebuilds requests from deltas. A chain starts with the request that is wanted, and each link copies from the next one,
// which is its base.
import type { Piece } from "../../sdk/src/core/delta.ts";
import type { StoredOp } from "./entries.ts";

/** A request as it is stored: whole, or as a delta on its base. */
export interface EncodedRequest {
  /** Absent when `body` is the whole request. */
  ops?: StoredOp[];
  body: Uint8Array;
}

export interface ChainLink {
  /** Of the whole request, in bytes. */
  size: number;
  load: () => EncodedRequest | Promise<EncodedRequest>;
}

/** Bytes that the result still lacks: `length` of them, found at `from` in the next link's request and wanted at `to`. */
interface MissingRange {
  from: number;
  length: number;
  to: number;
}

/** A chain of finely cut deltas can split one copy into millions of ranges. Past this many, it is built link by link. */
const MAX_RANGES = 200_000;

/** Is told of work as it is done, in bytes copied, and may throw to stop it. */
export type WorkMeter = (work: number) => void;

/** Following one op or range takes about as long as copying this many bytes. */
const WORK_PER_PIECE = 256;
const PIECES_PER_REPORT = 1024;

export function encodeDelta(pieces: Piece[]): EncodedRequest {
  return {
    ops: pieces.map((piece) => (Array.isArray(piece) ? piece : piece.length)),
    body: Buffer.concat(pieces.filter((piece): piece is Uint8Array => !Array.isArray(piece))),
  };
}

/** The bytes from `start` to `end` of a request. They are at `source` in the link's body if `isLiteral`, else in its base. */
interface Segment {
  start: number;
  end: number;
  source: number;
  isLiteral: boolean;
}

function segmentsOf(ops: StoredOp[]): Segment[] {
  const segments: Segment[] = [];
  let start = 0;
  let bodyOffset = 0;
  for (const op of ops) {
    const isLiteral = typeof op === "number";
    const length = isLiteral ? op : op[1];
    segments.push({ start, end: start + length, source: isLiteral ? bodyOffset : op[0], isLiteral });
    start += length;
    if (isLiteral) bodyOffset += length;
  }
  return segments;
}

/** The index of the last segment that starts at or before `offset`, by binary search. */
function segmentAt(segments: Segment[], offset: number): number {
  let low = 0;
  let high = segments.length - 1;
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (segments[middle]!.start <= offset) low = middle;
    else high = middle - 1;
  }
  return low;
}

/**
 * Writes to `result` the missing bytes that one link holds itself. Returns the ranges that are left for its base, or
 * undefined if the ranges fall into more than `maxPieces` pieces.
 */
function fill(
  result: Uint8Array,
  missing: MissingRange[],
  { body, ops = [body.length] }: EncodedRequest,
  maxPieces: number,
  meter?: WorkMeter,
): MissingRange[] | undefined {
  meter?.(body.length + WORK_PER_PIECE * (ops.length + missing.length));
  const segments = segmentsOf(ops);
  const stillMissing: MissingRange[] = [];
  let pieces = 0;
  for (let { from, length, to } of missing) {
    for (let index = segmentAt(segments, from); length > 0; index++) {
      const segment = segments[index];
      if (!segment) break;
      pieces++;
      if (pieces % PIECES_PER_REPORT === 0) meter?.(WORK_PER_PIECE * PIECES_PER_REPORT);
      if (pieces > maxPieces) return undefined;
      const source = segment.source + from - segment.start;
      const size = Math.min(length, segment.end - from);
      if (segment.isLiteral) result.set(body.subarray(source, source + size), to);
      else if (size > 0) stillMissing.push({ from: source, length: size, to });
      from += size;
      to += size;
      length -= size;
    }
  }
  return stillMissing;
}

interface PartialRequest {
  result: Uint8Array;
  /** What the last link copies from its base, in the order of the result. Empty if the chain ends in a whole request. */
  missing: MissingRange[];
  /** Set if the walk stopped before the chain's end, because there were too many ranges. */
  isTooFragmented: boolean;
}

/** Builds the first request of `chain` from the newest link back, so that each byte is written once however long the chain. */
async function buildNewestFirst(chain: ChainLink[], meter?: WorkMeter): Promise<PartialRequest> {
  const size = chain[0]?.size ?? 0;
  meter?.(size);
  const result = new Uint8Array(size);
  let missing: MissingRange[] = [{ from: 0, length: size, to: 0 }];
  for (const [index, link] of chain.entries()) {
    if (missing.length === 0) break;
    // The first link has only one range to split, so its own ops bound the pieces.
    const stillMissing = fill(result, missing, await link.load(), index === 0 ? Infinity : MAX_RANGES, meter);
    if (!stillMissing) return { result, missing, isTooFragmented: true };
    missing = stillMissing;
  }
  return { result, missing, isTooFragmented: false };
}

/** Builds every request of the chain in turn, holding two at a time. */
async function buildOldestFirst(chain: ChainLink[], meter?: WorkMeter): Promise<Uint8Array> {
  let base: Uint8Array = new Uint8Array();
  for (const link of chain.toReversed()) {
    const { result, missing } = await buildNewestFirst([link], meter);
    fill(result, missing, { body: base }, Infinity, meter);
    base = result;
  }
  return base;
}

/** The first request of a chain that ends in a whole one. */
export async function rebuild(chain: ChainLink[], meter?: WorkMeter): Promise<Uint8Array> {
  const { result, isTooFragmented } = await buildNewestFirst(chain, meter);
  return isTooFragmented ? buildOldestFirst(chain, meter) : result;
}

/** The first request of `chain` as one delta on the base of its last link. Undefined if that is too finely cut. */
export async function flatten(chain: ChainLink[], meter?: WorkMeter): Promise<EncodedRequest | undefined> {
  const { result, missing, isTooFragmented } = await buildNewestFirst(chain, meter);
  if (isTooFragmented) return undefined;
  const pieces: Piece[] = [];
  let done = 0;
  for (const { from, length, to } of missing) {
    const last = pieces.at(-1);
    if (to > done) pieces.push(result.subarray(done, to), [from, length]);
    // Two copies that are neighbours both here and in the base become one.
    else if (Array.isArray(last) && last[0] + last[1] === from) last[1] += length;
    else pieces.push([from, length]);
    done = to + length;
  }
  if (done < result.length) pieces.push(result.subarray(done));
  return encodeDelta(pieces);
}
