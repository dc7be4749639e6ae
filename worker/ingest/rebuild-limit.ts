// A delta of a few bytes can stand for a request of 32 MB. Most deltas are stored as they come, but some have to be
// flattened or rebuilt first. This bounds what one post can make the Worker spend on that.
import { ServiceError } from "../errors.ts";
import { LIMITS } from "../limits.ts";
import type { Store } from "../store/store.ts";

/** In bytes copied. It is enough to flatten every 64th delta in a full post of the largest requests. */
const MAX_WORK = 2 ** 31;
/** These leave room for the post's write, within Cloudflare's 1,000 queries and 10,000 subrequests. */
const MAX_D1_CALLS = 900;
const MAX_R2_CALLS = 7000;

/** What one post may spend on rebuilding requests. Once any part is used up, it rebuilds no more. */
export class RebuildLimit {
  readonly #calls: Store["calls"];
  readonly #memory: Store["memory"];
  #workLeft = MAX_WORK;
  #extraBytesLeft: number = LIMITS.requestBytes;

  constructor({ calls, memory }: Store) {
    this.#memory = memory;
    this.#calls = calls;
  }

  /** If any part is used up, throws `missing_base`, which has the sender send the whole request. */
  check(): void {
    const hasCallsLeft = this.#calls.d1 < MAX_D1_CALLS && this.#calls.r2 < MAX_R2_CALLS;
    if (hasCallsLeft && this.#workLeft >= 0 && this.#extraBytesLeft >= 0) return;
    throw new ServiceError(
      "missing_base",
      "The post's deltas take too much rebuilding. Send the whole request, or this record in another post.",
    );
  }

  /** Counts bytes that are about to be copied, checks the limit, and reserves the memory. */
  readonly countWork = (bytes: number): void => {
    this.#workLeft -= bytes;
    this.check();
    this.#memory.need("rebuiltRequest", bytes);
  };

  /** Counts bytes that are to be stored beyond those posted, and checks the limit. */
  countExtraBytes(bytes: number): void {
    this.#extraBytesLeft -= Math.max(0, bytes);
    this.check();
  }
}
