// A new trace object has no earlier request to copy from, but the service may hold one from an earlier invocation.
import { type Bytes, sha256, toText } from "../core/bytes.ts";
import { CHUNK_ID_LENGTH, cutChunks, MAX_CHUNKS } from "../core/chunks.ts";
import { toJson } from "../core/json.ts";
import type { ChunksQuestion, ChunksReply, DeltaOp, RequestDelta } from "../core/wire.ts";
import { type CompactRequest, rebuildRequest } from "./delta-bases.ts";
import type { Upload } from "./upload.ts";

const sizeOf = (chunks: Uint8Array[]): number => chunks.reduce((sum, chunk) => sum + chunk.length, 0);

/**
 * Asks the service which chunks of a request it holds, and describes the request by those. Gives undefined if that saves
 * nothing. Throws if the answer is not the one expected, as from a service that does not have the route.
 */
export async function describeByHeldChunks(
  request: CompactRequest,
  traceId: string,
  upload: Upload,
  timeoutMs: number,
): Promise<RequestDelta | undefined> {
  const bytes = await rebuildRequest(request);
  const chunks = cutChunks(bytes).slice(0, MAX_CHUNKS);
  const hashes = await Promise.all(chunks.map((chunk) => sha256(chunk as Bytes)));
  const question: ChunksQuestion = { trace_id: traceId, chunks: hashes.map((hash) => hash.slice(0, CHUNK_ID_LENGTH)) };
  const { base, held } = (await upload("chunks", toJson(question), timeoutMs, (reply) => reply.json())) as ChunksReply;

  // Every other chunk is sent whole, so that the service can cut it as it was cut here, and hold it for next time.
  const ops: DeltaOp[] = [];
  let covered = 0;
  let copied = 0;
  for (const [first, count] of held) {
    const start = sizeOf(chunks.slice(0, first));
    const length = sizeOf(chunks.slice(first, first + count));
    ops.push(toText(bytes.subarray(covered, start)), [copied, length]);
    covered = start + length;
    copied += length;
  }
  ops.push(toText(bytes.subarray(covered)));

  const { size, heldBytes } = request;
  return base && size - copied < heldBytes ? { base, size, sha256: await request.sha256, ops } : undefined;
}
