import { type Bytes, join } from "./bytes.ts";
import type { Outcome } from "./wire.ts";

export interface Tap {
  /** What the caller gets: the same status, headers and chunks. */
  response: Response;
  /** Reads on without waiting for the caller, who still gets every chunk. */
  drain(): void;
}

/**
 * Copies a response's body as the caller reads it, and calls `onEnd` once with all that arrived.
 *
 * `clone()` would be shorter, but a cloned stream keeps the provider generating after the caller has cancelled.
 */
export function tapResponse(
  upstream: Response,
  onChunk: () => void,
  onEnd: (body: Bytes, outcome: Outcome, error?: unknown) => void,
): Tap {
  const reader = upstream.body!.getReader();
  const chunks: Uint8Array[] = [];
  let out!: ReadableByteStreamController;
  let ended = false;
  let cancelled = false;

  function end(outcome: Outcome, error?: unknown): void {
    if (ended) return;
    ended = true;
    onEnd(join(chunks.splice(0)), outcome, error);
  }

  async function pull(): Promise<void> {
    try {
      const { done, value } = await reader.read();
      if (ended) return;
      if (done) {
        end("complete");
        if (cancelled) return;
        out.close();
        out.byobRequest?.respond(0);
        return;
      }
      if (!value.length) return await pull();
      chunks.push(new Uint8Array(value));
      onChunk();
      // A byte stream takes over the buffer that it is given, and this one may be shared.
      if (!cancelled) out.enqueue(new Uint8Array(value));
    } catch (error) {
      if (ended) return;
      end("failed", error);
      if (!cancelled) out.error(error);
    }
  }

  const body = new ReadableStream({
    type: "bytes",
    start: (controller) => void (out = controller),
    pull,
    cancel(reason) {
      cancelled = true;
      // Clients discard an error's body before they retry, and that body says why.
      if (!upstream.ok) return;
      end("aborted");
      return reader.cancel(reason);
    },
  });

  const response = new Response(body, upstream);
  for (const key of ["url", "redirected", "type"] as const) {
    Object.defineProperty(response, key, { value: upstream[key] });
  }
  const drain = async (): Promise<void> => {
    while (!ended) await pull();
  };
  return { response, drain: () => void drain() };
}
