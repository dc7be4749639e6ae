// The arithmetic of delta chains. A chain is a list of layers, each copying from the next.
import type { Piece } from "../../sdk/src/core/delta.ts";
import type { StoredOp } from "./entries.ts";

export interface Layer {
  /** Absent when `body` is the whole request. */
  ops?: StoredOp[];
  body: Uint8Array;
}

type LayerLoader = () => Layer | Promise<Layer>;

/** Bytes still to find: `length` of them, at `from` in the layer below, wanted at `to` in the result. */
type Hole = [from: number, length: number, to: number];

/** A chain of finely cut deltas can split one copy into millions. Past this many, its layers are built in turn. */
const MAX_HOLES = 200_000;

/** Is told of work as it is done, in bytes copied, and may throw to stop it. */
export type Meter = (work: number) => void;

/** Following one op or hole takes about as long as copying this many bytes. */
const PIECE_WORK = 256;

export function toLayer(pieces: Piece[]): Layer {
  return {
    ops: pieces.map((piece) => (Array.isArray(piece) ? piece : piece.length)),
    body: Buffer.concat(pieces.filter((piece): piece is Uint8Array => !Array.isArray(piece))),
  };
}

/** Fills `holes` in `result` from the layer's own bytes. Returns the holes left for the layer below, unless too many. */
function fill(
  result: Uint8Array,
  holes: Hole[],
  { body, ops = [body.length] }: Layer,
  limit: number,
  meter?: Meter,
): Hole[] | undefined {
  meter?.(body.length + PIECE_WORK * (ops.length + holes.length));
  const starts: number[] = [0];
  const sources: number[] = [];
  let taken = 0;
  for (const op of ops) {
    starts.push(starts.at(-1)! + (typeof op === "number" ? op : op[1]));
    sources.push(typeof op === "number" ? taken : op[0]);
    if (typeof op === "number") taken += op;
  }

  const left: Hole[] = [];
  let pieces = 0;
  for (let [from, length, to] of holes) {
    let index = 0;
    for (let high = ops.length - 1; index < high;) {
      const middle = (index + high + 1) >> 1;
      if (starts[middle]! <= from) index = middle;
      else high = middle - 1;
    }
    for (; length > 0 && index < ops.length; index++) {
      if (++pieces % 1024 === 0) meter?.(PIECE_WORK * 1024);
      if (pieces > limit) return undefined;
      const source = sources[index]! + from - starts[index]!;
      const size = Math.min(length, starts[index + 1]! - from);
      if (typeof ops[index] === "number") result.set(body.subarray(source, source + size), to);
      else if (size > 0) left.push([source, size, to]);
      from += size;
      to += size;
      length -= size;
    }
  }
  return left;
}

export interface Link {
  size: number;
  load: LayerLoader;
}

/**
 * Builds the first request of `chain` from the top down, so that each byte is written once however long the chain.
 * Returns it with the holes that remain: none if the chain ends in a whole request. Stops early, at the layer
 * `reached`, if there would be too many.
 */
async function descend(chain: Link[], meter?: Meter): Promise<{ result: Uint8Array; holes: Hole[]; reached: number }> {
  meter?.(chain[0]?.size ?? 0);
  const result = new Uint8Array(chain[0]?.size ?? 0);
  let holes: Hole[] = [[0, result.length, 0]];
  let reached = 0;
  for (const link of chain) {
    if (holes.length === 0) break;
    const left = fill(result, holes, await link.load(), reached === 0 ? Infinity : MAX_HOLES, meter);
    if (!left) break;
    holes = left;
    reached++;
  }
  return { result, holes, reached };
}

async function fromTheTop(chain: Link[], meter?: Meter): Promise<Uint8Array | undefined> {
  const { result, holes, reached } = await descend(chain, meter);
  return holes.length > 0 && reached < chain.length ? undefined : result;
}

/** Builds every request of the chain in turn, holding two at a time. */
async function fromTheBottom(chain: Link[], meter?: Meter): Promise<Uint8Array> {
  let body: Uint8Array = new Uint8Array();
  for (const link of chain.toReversed()) {
    const { result, holes } = await descend([link], meter);
    fill(result, holes, { body }, Infinity, meter);
    body = result;
  }
  return body;
}

/** The first request of a chain that ends in a whole one. */
export const rebuild = async (chain: Link[], meter?: Meter): Promise<Uint8Array> =>
  (await fromTheTop(chain, meter)) ?? fromTheBottom(chain, meter);

/** The first request of `chain` as one delta on the base of its last link. Undefined if that is too finely cut. */
export async function flatten(chain: Link[], meter?: Meter): Promise<Layer | undefined> {
  const { result, holes, reached } = await descend(chain, meter);
  if (holes.length > 0 && reached < chain.length) return undefined;
  const pieces: Piece[] = [];
  let done = 0;
  // Holes stay in the order of their place in the result.
  for (const [from, length, to] of holes) {
    const last = pieces.at(-1);
    if (to > done) pieces.push(result.subarray(done, to), [from, length]);
    else if (Array.isArray(last) && last[0] + last[1] === from) last[1] += length;
    else pieces.push([from, length]);
    done = to + length;
  }
  if (done < result.length) pieces.push(result.subarray(done));
  return toLayer(pieces);
}
