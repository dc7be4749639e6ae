// A delta of a few bytes can stand for 32 MB. Storing most takes no building, and this bounds what the rest may take.
import { ServiceError } from "../errors.ts";
import { LIMITS } from "../limits.ts";
import type { Store } from "../store/store.ts";

/** Enough to flatten every 64th of a full post of the largest requests. */
const WORK = 2 ** 31;
/** These leave room for the post's write, within Cloudflare's 1,000 queries and 10,000 subrequests. */
const [D1_CALLS, R2_CALLS] = [900, 7000];

/** What one post may spend on building requests. Once any part is used up, it builds no more. */
export class Allowance {
  readonly #calls: Store["calls"];
  #work = WORK;
  #growth: number = LIMITS.requestBytes;

  constructor({ calls }: Store) {
    this.#calls = calls;
  }

  /** `work` is in bytes copied. Throws `missing_base`, which has the sender send the whole request. */
  readonly spend = (work: number): void => {
    this.#work -= work;
    if (this.#work >= 0 && this.#growth >= 0 && this.#calls.d1 < D1_CALLS && this.#calls.r2 < R2_CALLS) return;
    throw new ServiceError(
      "missing_base",
      "The post's deltas take too much rebuilding. Send the whole request, or this record in another post.",
    );
  };

  /** Counts bytes that are to be stored beyond those posted. */
  grow(bytes: number): void {
    this.#growth -= Math.max(0, bytes);
    this.spend(0);
  }
}
