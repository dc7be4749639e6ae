// Each request of an agent mostly repeats an earlier one, so it is held and sent as its difference from that one.
import { bodyField, type Bytes, isText, readAll, sha256, toText } from "../core/bytes.ts";
import { findPieces, weigh } from "../core/delta.ts";
import type { DeltaOp } from "../core/wire.ts";
import { DELTA_OVERHEAD_BYTES, MAX_BASES, MAX_BODY_BYTES } from "./limits.ts";

/** A request that is held whole, as a delta, or both. A long backlog of them costs only what is new in each. */
export interface CompactRequest {
  wholeBytes?: Bytes;
  asDelta?: { baseRequest: CompactRequest; ops: DeltaOp[] };
  size: number;
  sha256: Promise<string>;
  /** Roughly the memory that this request does not share with its base. */
  heldBytes: number;
  /** Whether the service holds the request, or will get it in the post that is being put together. */
  isOnService?: boolean;
}

/** Gives a request that is held whole a delta on `baseRequest`, if that leaves less to send than it has so far. */
function describeByBase(request: CompactRequest, baseRequest: CompactRequest, baseBytes: Bytes): void {
  const pieces = findPieces(baseBytes, request.wholeBytes!);
  try {
    if (weigh(pieces) < request.heldBytes - DELTA_OVERHEAD_BYTES) {
      request.asDelta = { baseRequest, ops: pieces.map((piece) => (Array.isArray(piece) ? piece : toText(piece))) };
      request.heldBytes = weigh(pieces);
    }
  } catch {
    // A delta can only insert text, and these new bytes are not UTF-8.
  }
}

/**
 * Describes `bytes` by the base that leaves the least to send, and makes them a base for later requests.
 * `recentRequests` are the latest of one trace object, newest first. Each of them has its whole bytes.
 */
export function compactAndRemember(bytes: Bytes, recentRequests: CompactRequest[]): CompactRequest {
  const size = bytes.length;
  const request: CompactRequest = { wholeBytes: bytes, size, sha256: sha256(bytes), heldBytes: size };

  for (const baseRequest of recentRequests) {
    // A comparison takes time, and a delta that saves three quarters is good enough.
    if (request.heldBytes < size / 4) break;
    describeByBase(request, baseRequest, baseRequest.wholeBytes!);
  }

  recentRequests.unshift(request);
  for (const retired of recentRequests.splice(MAX_BASES)) {
    if (retired.asDelta) retired.wholeBytes = undefined;
  }
  return request;
}

/** The request's bytes, rebuilt from its bases if they are not held. */
export async function rebuildRequest({ wholeBytes, asDelta }: CompactRequest): Promise<Bytes> {
  if (wholeBytes) return wholeBytes;
  // oxlint-disable-next-line typescript/await-thenable -- awaiting before the recursive call keeps a long chain off the stack
  const { baseRequest, ops } = await asDelta!;
  const base = await rebuildRequest(baseRequest);
  return readAll(new Blob(ops.map((op) => (isText(op) ? op : base.subarray(op[0], op[0] + op[1])))));
}

/**
 * The request as a field of a step. It is a delta on its own base if the service has that, or else on `spareBase` if
 * that saves something, or else the whole body.
 */
export async function requestField(request: CompactRequest, spareBase: CompactRequest | undefined): Promise<object> {
  const { size } = request;
  let { asDelta } = request;
  if (!asDelta?.baseRequest.isOnService) {
    const wholeBytes = await rebuildRequest(request);
    const copy: CompactRequest = { ...request, wholeBytes, asDelta: undefined, heldBytes: size };
    // A request with no delta has been found unlike the recent ones. The service also says that it lacks a base when one
    // post has too much to rebuild, so a request that is too large to go whole tries such a base again.
    if (asDelta && spareBase && (spareBase.isOnService || size > MAX_BODY_BYTES)) {
      describeByBase(copy, spareBase, await rebuildRequest(spareBase));
    }
    asDelta = copy.asDelta;
    if (!asDelta) return bodyField("request", wholeBytes);
  }
  return {
    request_delta: { base: await asDelta.baseRequest.sha256, size, sha256: await request.sha256, ops: asDelta.ops },
  };
}
