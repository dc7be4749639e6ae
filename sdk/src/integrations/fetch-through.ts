import type { Trace } from "../types.ts";

/** A `fetch` that calls `inner` and records into `trace`: for a client that has a transport of its own. */
export function fetchThrough(trace: Pick<Trace, "wrap">, inner: typeof fetch): typeof fetch {
  // `wrap` hands the recording `fetch` to a client's `withOptions`, so this stand-in client gives it straight back.
  return trace.wrap({ fetch: inner, withOptions: (options: { fetch: typeof fetch }) => options }).fetch;
}
