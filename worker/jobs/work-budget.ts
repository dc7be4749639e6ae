import type { Store } from "../store/store.ts";

/** Cloudflare allows an invocation 30 s of CPU and 1,000 D1 queries. These leave room to save the work and answer. */
const MAX_BYTES = 400 * 2 ** 20;
const MAX_STORAGE_CALLS = 700;
const QUERY_MS = 10_000;
const BACKGROUND_MS = 25_000;

/** What one invocation may spend on long work, such as analysis, search or erasure. */
export class WorkBudget {
  readonly #deadline: number;
  #bytes = 0;

  /** For work that a caller waits for. */
  static forQuery(): WorkBudget {
    return new WorkBudget(QUERY_MS);
  }

  static forBackground(): WorkBudget {
    return new WorkBudget(BACKGROUND_MS);
  }

  private constructor(milliseconds: number) {
    this.#deadline = Date.now() + milliseconds;
  }

  /** Counts request bytes that were rebuilt and parsed, which is where the CPU time goes. */
  spend(bytes: number): void {
    this.#bytes += bytes;
  }

  isSpent({ calls }: Pick<Store, "calls">): boolean {
    return this.#bytes >= MAX_BYTES || calls.d1 + calls.r2 >= MAX_STORAGE_CALLS || Date.now() >= this.#deadline;
  }
}
