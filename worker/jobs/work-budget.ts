import type { Store } from "../store/store.ts";

/** What one invocation may spend on analysis or erasure. Cloudflare allows it 30 s of CPU and 1,000 D1 queries. */
export class Budget {
  readonly #deadline: number;
  #bytes = 400 * 2 ** 20;

  /** `patience` multiplies the time allowed, for work that nobody waits for. */
  constructor(patience = 1) {
    this.#deadline = Date.now() + patience * 10_000;
  }

  spend(bytes: number): void {
    this.#bytes -= bytes;
  }

  isSpent({ calls }: Pick<Store, "calls">): boolean {
    return this.#bytes <= 0 || calls.d1 + calls.r2 >= 700 || Date.now() >= this.#deadline;
  }
}
