// How a request is cut into chunks. A sender and the service must cut alike, so none of this may change.
import { isInsideCharacter, roll } from "./delta.ts";

/** The service confirms no shorter chunk, since a short one could be guessed. */
export const MIN_CHUNK_BYTES = 256;

/** A chunk's id is this many hex digits of its SHA-256. */
export const CHUNK_ID_LENGTH = 16;

/** The most chunks that one question may name, which is about 10 MB of text. */
export const MAX_CHUNKS = 8192;

/**
 * A chunk ends where the hash of its last 32 bytes begins with ten zero bits, which gives it about 1,300 bytes. Since the
 * content decides that, the same text is cut at the same places wherever in a request it has moved to.
 * Only the last chunk can be shorter than MIN_CHUNK_BYTES.
 */
export function cutChunks(bytes: Uint8Array): Uint8Array[] {
  const chunks: Uint8Array[] = [];
  let start = 0;
  let hash = 0;
  for (let end = 1; end < bytes.length; end++) {
    hash = roll(hash, bytes[end - 1]!);
    if (hash >>> 22 === 0 && end - start >= MIN_CHUNK_BYTES && !isInsideCharacter(bytes, end)) {
      chunks.push(bytes.subarray(start, end));
      start = end;
    }
  }
  chunks.push(bytes.subarray(start));
  return chunks;
}
