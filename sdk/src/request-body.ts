import { bodyField, type Bytes, join, sha256, toBytes, toText } from "./bytes.ts";
import { findPieces, type Piece, weigh } from "./delta.ts";
import type { DeltaOp, StepRecord } from "./wire.ts";

/**
 * A request on its way to the service. It starts as `raw`. Once compacted it holds `bytes`, or `ops` on `base`, or
 * both, so a long backlog costs only what is new in it.
 */
export interface RequestBody {
  raw?: string | Bytes;
  bytes?: Bytes;
  base?: RequestBody;
  ops?: DeltaOp[];
  /** The length of the whole, and roughly the memory that only this body holds. */
  size: number;
  weight: number;
  sha256?: Promise<string>;
  /** Whether the service is believed to hold it. */
  stored?: boolean;
}

const MAX_BASES = 4;
const MAX_BASE_BYTES = 8e6;

export const requestBody = (raw: string | Bytes): RequestBody => ({ raw, size: raw.length, weight: raw.length });

/** Expresses `body` against the best of `recent` (newest first), and adds it to them. */
export function compact(body: RequestBody, recent: RequestBody[]): void {
  if (body.raw === undefined) return;
  const bytes = toBytes(body.raw);
  Object.assign(body, { raw: undefined, bytes, size: bytes.length, weight: bytes.length, sha256: sha256(bytes) });

  let best: [RequestBody, Piece[]] | undefined;
  let weight = bytes.length - 100;
  for (const base of recent) {
    const pieces = findPieces(base.bytes!, bytes);
    if (weigh(pieces) < weight) [best, weight] = [[base, pieces], weigh(pieces)];
    if (weight < bytes.length / 4) break;
  }
  if (best) {
    try {
      body.ops = best[1].map((piece) => (Array.isArray(piece) ? piece : toText(piece)));
      [body.base, body.weight] = [best[0], weight];
    } catch {
      // Not text, so it travels whole.
    }
  }

  recent.unshift(body);
  let held = 0;
  const keep = recent.findIndex((each, at) => at >= MAX_BASES || ((held += each.size) > MAX_BASE_BYTES && at > 0));
  if (keep > 0) for (const old of recent.splice(keep)) if (old.base) old.bytes = undefined;
}

function bytesOf(body: RequestBody): Bytes {
  const chain: DeltaOp[][] = [];
  for (; !body.bytes; body = body.base!) chain.unshift(body.ops!);
  return chain.reduce(
    (base, ops) => join(ops.map((op) => (typeof op === "string" ? toBytes(op) : base.subarray(op[0], op[0] + op[1])))),
    body.bytes,
  );
}

/** The request's field in a step: a delta if the service has its base or will have from `inBatch`, else the whole. */
export async function requestField(body: RequestBody, inBatch: Set<RequestBody>): Promise<Partial<StepRecord>> {
  // A slow call is posted twice, and the second time it is its own base.
  const base = [body, body.base].find((each) => each && (each.stored || inBatch.has(each)));
  if (!base) return bodyField("request", bytesOf(body));
  const ops: DeltaOp[] = base === body ? [[0, body.size]] : body.ops!;
  return { request_delta: { base: await base.sha256!, sha256: await body.sha256!, size: body.size, ops } };
}

/** Lets go of the bodies behind `body`, once it has been sent or given up. */
export function release(body: RequestBody): void {
  if (body.bytes) body.base = body.ops = undefined;
}
