// Cloudflare gives an isolate 128 MB for all the requests that it runs at once, and past that ends every one of them. So
// work says how much memory it is about to take, and large work that does not fit is refused before it takes it.
//
// What requests share here is plain data. None waits for another, since workerd ends a request as hung if it awaits a
// promise of another request.
import { ServiceError } from "./errors.ts";

const MB = 2 ** 20;

/** What reservations may add up to. The rest is for the Worker's code, for small work, and for errors of estimate. */
const CAPACITY = 80 * MB;
/** Work up to this size is counted, but is never refused and never keeps large work out by itself. */
const SMALL = 8 * MB;
/** A request that is cancelled may never release its reservation, so one lasts only this long after its last use. */
const LIFETIME_MS = 30_000;
const SHORTEST_RETRY_MS = 2000;

/** For each use of memory: the bytes taken at the peak, for each byte or item. worker-memory.bench.ts measures them. */
const WEIGHTS = {
  /** A posted body, as bytes, as text of two bytes a character, parsed, and packed. */
  body: 7,
  /** What a reader of packs keeps. */
  cachedPacks: 1,
  /** The pack that is being read, and the response or tool result in it as text and parsed. */
  pack: 4,
  /** A request that is being rebuilt, and its base. */
  rebuiltRequest: 2,
  /** A request that is being parsed and compared. */
  parsedRequest: 4,
  /** The requests of which a reader keeps the bytes and the blocks. */
  cachedRequests: 2,
  /** A part of an export, as lines, joined, and encoded. */
  exportText: 5,
  stepSummaries: 5000,
  eventRows: 400,
};

type Use = keyof typeof WEIGHTS;

interface Entry {
  bytes: number;
  since: number;
  expiresAt: number;
}

/** The reservations of this isolate. */
const entries = new Map<symbol, Entry>();

export class NoRoom extends ServiceError {
  constructor(retryAfterSeconds: number) {
    super(
      "unavailable",
      `The service is busy with other large requests, and has no memory free for this one. Try again in ${retryAfterSeconds} seconds.`,
      { retryAfterSeconds },
    );
  }
}

/** Work that has run long is likely to go on, or to have been cancelled. So the wait doubles, up to its expiry. */
function secondsToWait(largeWork: Entry[], now: number): number {
  const waits = largeWork.map(({ since, expiresAt }) => Math.min(now - since, expiresAt - now));
  return Math.ceil(Math.max(SHORTEST_RETRY_MS, Math.min(...waits)) / 1000);
}

/** The memory of one piece of work. Whoever makes one releases it when the work is over. */
export class Reservation {
  readonly #id = Symbol();
  /** The most that each use has needed. */
  readonly #peaks = new Map<Use, number>();

  /** Call this before taking memory for `count` bytes or items. Throws NoRoom if the work has to be given up. */
  need(use: Use, count: number): void {
    this.#peaks.set(use, Math.max(this.#peaks.get(use) ?? 0, count * WEIGHTS[use]));
    const bytes = this.#peaks.values().reduce((sum, peak) => sum + peak, 0);
    const now = Date.now();
    for (const [id, { expiresAt }] of entries) if (expiresAt <= now) entries.delete(id);

    const own = entries.get(this.#id);
    // Work that is refused stops counting at once. Otherwise two that grow together could each be refused for the other.
    entries.delete(this.#id);
    if (bytes > SMALL && bytes > (own?.bytes ?? 0)) {
      const others = [...entries.values()];
      const largeWork = others.filter((other) => other.bytes > SMALL);
      const total = others.reduce((sum, other) => sum + other.bytes, bytes);
      if (largeWork.length > 0 && total > CAPACITY) throw new NoRoom(secondsToWait(largeWork, now));
    }
    entries.set(this.#id, { bytes, since: own?.since ?? now, expiresAt: now + LIFETIME_MS });
  }

  release(): void {
    this.#peaks.clear();
    entries.delete(this.#id);
  }
}
