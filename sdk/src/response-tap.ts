import type { Outcome } from "./core/wire.ts";

/** What the caller gets, with the same status, headers and chunks; and a way to read on without waiting for them. */
export type Tap = [response: Response, drain: () => Promise<void>];

/**
 * Passes each chunk of a response's body to `onChunk`, which must copy it, as the caller reads it. The first call of
 * `onEnd` counts.
 *
 * `clone()` would be shorter, but a cloned stream keeps the provider generating after the caller has cancelled.
 */
export function tapResponse(
  upstream: Response,
  onChunk: (chunk: Uint8Array<ArrayBuffer>) => void,
  onEnd: (outcome: Outcome, error?: unknown) => void,
): Tap {
  let out: ReadableByteStreamController | undefined;
  let ended = false;
  // workerd allows one read at a time.
  let reading: Promise<void> | undefined;

  async function read(): Promise<void> {
    try {
      const { done, value } = await reader.read();
      if (done) {
        ended = true;
        onEnd("complete");
        out?.close();
        out?.byobRequest?.respond(0);
      } else if (value.length) {
        onChunk(value);
        // A byte stream takes over the buffer that it is given, and this one may be shared.
        out?.enqueue(new Uint8Array(value));
      } else await read();
    } catch (error) {
      ended = true;
      onEnd("failed", error);
      out?.error(error);
    }
    reading = undefined;
  }
  const pull = (): Promise<void> => (reading ??= read());

  const body = new ReadableStream({
    type: "bytes",
    start: (controller) => void (out = controller),
    pull,
    cancel(reason) {
      out = undefined;
      // Clients discard an error's body before they retry, and that body says why.
      if (!upstream.ok) return;
      onEnd("aborted");
      return reader.cancel(reason);
    },
  });

  const response = new Response(body, upstream);
  // Only now, because an odd status line makes that throw, and the caller must then get the original unlocked.
  const reader = upstream.body!.getReader();
  for (const key of ["url", "redirected", "type"] as const)
    Object.defineProperty(response, key, { value: upstream[key] });
  return [
    response,
    async () => {
      while (!ended) await pull();
    },
  ];
}
