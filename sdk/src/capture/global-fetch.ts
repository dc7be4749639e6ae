// The way to the global `fetch`, which a program may have replaced with a recording one: `globalThis.fetch = trace.fetch`.
import type { RecordingFetch } from "../foreign-types.ts";

/** The global `fetch` of this moment, without the SDK's own wrappers. */
export function plainGlobalFetch(): typeof fetch {
  let plain: RecordingFetch = globalThis.fetch;
  while (plain?.ctxtrail) plain = plain.ctxtrail;
  return plain;
}

/**
 * A `fetch` that looks the global one up at each call, because a test or a framework may replace that later. Where the
 * global one would lead back here, it calls the one that was there to begin with.
 */
export function followGlobalFetch(): RecordingFetch {
  const original = plainGlobalFetch();
  const follow: RecordingFetch = (input, init) => {
    if (follow.isCalling || (fetch as RecordingFetch).ctxtrail) return original(input, init);
    follow.isCalling = true;
    try {
      return fetch(input, init);
    } finally {
      follow.isCalling = false;
    }
  };
  follow.ctxtrail = original;
  return follow;
}
