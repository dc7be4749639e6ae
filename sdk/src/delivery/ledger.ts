import { describeError } from "../core/json.ts";
import type { FlushResult } from "../types.ts";
import type { Entry } from "./entry.ts";
import { type Gap, widenGap } from "./gap.ts";
import { MAX_LISTED_ERRORS } from "./limits.ts";

/** Accounts for every record: to the user by `flush` and `onError`, and to the service by a gap. */
export class Ledger {
  /** The losses that the service has not heard of. */
  unsentGap: Gap | undefined;
  #sinceFlush: FlushResult = { sent: 0, failed: 0 };
  readonly #warn: (message: string) => void;

  constructor(warn: (message: string) => void) {
    this.#warn = warn;
  }

  noteStored(entry: Entry): void {
    entry.onStoredOrLost?.();
    if (entry.isAuxiliary) return;
    this.#sinceFlush.sent++;
    if (entry.omissionReason) this.#report(`a body was lost: ${entry.omissionReason}`);
  }

  /** There is no entry if capture failed before it could make one. */
  noteLost(error: unknown, entry?: Entry): void {
    entry?.onStoredOrLost?.();
    if (entry?.isAuxiliary) return;
    const reason = describeError(error);
    const startedAt = (entry?.wireFields.started_at as number | undefined) ?? Date.now();
    this.#sinceFlush.failed++;
    this.unsentGap = widenGap(this.unsentGap, startedAt, reason);
    this.#report(`a record was lost: ${reason}`);
  }

  /** Gives the counts, and starts them again from zero. */
  takeCounts(): FlushResult {
    const counts = this.#sinceFlush;
    this.#sinceFlush = { sent: 0, failed: 0 };
    return counts;
  }

  #report(message: string): void {
    this.#sinceFlush.errors = [...new Set(this.#sinceFlush.errors).add(message)].slice(0, MAX_LISTED_ERRORS);
    this.#warn(message);
  }
}
