import type { Store } from "../store/store.ts";

/**
 * Work is counted, because on Cloudflare the clock stands still while code runs. Its unit is a byte of a request that is
 * rebuilt and parsed, which is where the CPU time goes. These say what else costs as much as so many bytes.
 */
const BLOCK_WORK = 1000;
const STEP_WORK = 20_000;

const MB = 2 ** 20;
/** Cloudflare allows an invocation 30 s of CPU and 1,000 D1 queries. These leave room to save the work and answer. */
const QUERY_WORK = 300 * MB;
const BACKGROUND_WORK = 400 * MB;
/** Analysis saves after this much work, so that an invocation which is cut off loses little. */
export const SLICE_WORK = 100 * MB;
const MAX_STORAGE_CALLS = 700;
/** An answer about a project goes back to each of its databases after the long work, so more is left for that. */
const CALLS_LEFT_PER_DATABASE = 2;
/** The clock does move while storage is awaited, and a caller should not wait long for storage that is slow. */
const QUERY_MS = 10_000;

/** What one invocation may spend on long work, such as analysis, search or erasure. */
export class WorkBudget {
  readonly #limit: number;
  readonly #deadline: number;
  readonly #callsLeftPerDatabase: number;
  #spent = 0;

  /** For work that a caller waits for. */
  static forQuery(): WorkBudget {
    return new WorkBudget(QUERY_WORK, Date.now() + QUERY_MS, CALLS_LEFT_PER_DATABASE);
  }

  static forBackground(): WorkBudget {
    return new WorkBudget(BACKGROUND_WORK, Infinity, 0);
  }

  private constructor(limit: number, deadline: number, callsLeftPerDatabase: number) {
    this.#limit = limit;
    this.#deadline = deadline;
    this.#callsLeftPerDatabase = callsLeftPerDatabase;
  }

  spend(work: number): void {
    this.#spent += work;
  }

  isSpent({ calls, databases }: Pick<Store, "calls" | "databases">): boolean {
    const mostCalls = MAX_STORAGE_CALLS - this.#callsLeftPerDatabase * (databases.length - 1);
    return this.#spent >= this.#limit || calls.d1 + calls.r2 >= mostCalls || Date.now() >= this.#deadline;
  }
}

interface Amount {
  bytes: number;
  blocks: number;
}

/** The work of going through so many bytes and blocks. */
export const workOf = ({ bytes, blocks }: Amount): number => bytes + BLOCK_WORK * blocks;

/** The work of one step, for which requests of these bytes and blocks were parsed. */
export const workOfStep = (parsed: Amount): number => STEP_WORK + workOf(parsed);
