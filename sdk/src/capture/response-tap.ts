import type { Bytes } from "../core/bytes.ts";
import type { Outcome } from "../core/wire.ts";

export interface ResponseTap {
  /** What the caller gets in place of the original. It has the same status, headers and chunks. */
  callerResponse: Response;
  /** Reads on without waiting for the caller, who still gets every chunk. */
  readToEnd(): Promise<void>;
  /** A copy of the body so far. */
  receivedBytes(): Bytes;
}

/**
 * Keeps a copy of a response's body as the caller reads it. `onEnd` may be called more than once, and the first call
 * is the true one.
 *
 * `clone()` would be shorter, but a cloned stream keeps the provider generating after the caller has cancelled.
 */
export function tapResponse(
  upstream: Response,
  onChunk: () => void,
  onEnd: (outcome: Outcome, error?: unknown) => void,
): ResponseTap {
  /** Undefined once the caller has cancelled. */
  let toCaller: ReadableByteStreamController | undefined;
  let currentRead: Promise<void> | undefined;
  let hasEnded = false;
  // One buffer that grows: a stream has a chunk for each token, and an array for each would cost more than its bytes.
  let buffer = new Uint8Array();
  let size = 0;

  function keep(chunk: Uint8Array): void {
    if (size + chunk.length > buffer.length) {
      const larger = new Uint8Array((size + chunk.length) * 2);
      larger.set(buffer);
      buffer = larger;
    }
    buffer.set(chunk, size);
    size += chunk.length;
  }

  async function readChunk(): Promise<void> {
    try {
      const { done, value } = await reader.read();
      if (done) {
        hasEnded = true;
        onEnd("complete");
        toCaller?.close();
        // A caller that reads into its own buffer is still waiting after `close`, until it is told of zero bytes.
        toCaller?.byobRequest?.respond(0);
      } else if (value.length) {
        keep(value);
        onChunk();
        // A byte stream takes over the buffer that it is given, and this one may be shared.
        toCaller?.enqueue(new Uint8Array(value));
      } else {
        // A byte stream refuses an empty chunk.
        await readChunk();
      }
    } catch (error) {
      hasEnded = true;
      onEnd("failed", error);
      toCaller?.error(error);
    }
    currentRead = undefined;
  }

  /** The caller and `readToEnd` share a read that is under way, because workerd allows only one at a time. */
  function pull(): Promise<void> {
    currentRead ??= readChunk();
    return currentRead;
  }

  const body = new ReadableStream({
    type: "bytes",
    start(controller) {
      toCaller = controller;
    },
    pull,
    cancel(reason) {
      toCaller = undefined;
      // Clients discard an error's body before they retry. It says what went wrong, so it is still read for the record.
      if (!upstream.ok) return;
      onEnd("aborted");
      return reader.cancel(reason);
    },
  });

  // An odd status line makes this throw, and the caller must then get the original unlocked. So the reader comes after.
  const callerResponse = new Response(body, upstream);
  const reader = upstream.body!.getReader();
  for (const key of ["url", "redirected", "type"] as const) {
    Object.defineProperty(callerResponse, key, { value: upstream[key] });
  }

  return {
    callerResponse,
    async readToEnd() {
      while (!hasEnded) await pull();
    },
    receivedBytes: () => buffer.slice(0, size),
  };
}
