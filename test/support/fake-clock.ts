// Minutes of the SDK's time in moments, with real posts to a real service.
import { setImmediate } from "node:timers/promises";
import { vi } from "vitest";

const TICK_MS = 100;

/** Takes over `setTimeout` and `Date` until it is disposed of. The clock stands still while a post is at the service. */
export function fakeClock() {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "Date"] });
  const startedAt = Date.now();
  const posts = new Set();

  async function advance(ms) {
    for (let passed = 0; passed < ms; passed += TICK_MS) {
      await vi.advanceTimersByTimeAsync(TICK_MS);
      // Hashing and compressing run on other threads. A turn through those threads lets them keep up with the clock.
      await crypto.subtle.digest("SHA-256", new Uint8Array());
      await setImmediate();
      await Promise.allSettled(posts);
    }
  }

  return {
    advance,
    elapsed: () => Date.now() - startedAt,

    /** A transport that really posts. */
    fetch(url, init) {
      const post = fetch(url, init).then(async (response) => new Response(await response.arrayBuffer(), response));
      posts.add(post);
      return post.finally(() => posts.delete(post));
    },

    /** Lets time pass until `promise` is settled. */
    async until(promise) {
      let isSettled = false;
      const settled = promise.finally(() => (isSettled = true));
      while (!isSettled) await advance(TICK_MS);
      return settled;
    },

    [Symbol.dispose]: () => vi.useRealTimers(),
  };
}
