import { describeError } from "../core/json.ts";
import type { FlushResult } from "../types.ts";
import type { Entry } from "./entry.ts";
import { type Gap, widenGap } from "./gap.ts";
import { MAX_LISTED_ERRORS } from "./limits.ts";
import { NOT_REDACTED } from "./redact-entry.ts";
import { TOO_LARGE } from "./serialise.ts";

/** Accounts for every record: to the user by `flush` and `onError`, and to the service by a gap. */
export class Ledger {
  /** The losses that are in no post yet. */
  unsentGap: Gap | undefined;
  #sinceFlush: FlushResult = { sent: 0, failed: 0 };
  #hasWarnedOfDelay = false;
  readonly #warn: (message: string) => void;

  constructor(warn: (message: string) => void) {
    this.#warn = warn;
  }

  noteStored(entry: Entry): void {
    this.#hasWarnedOfDelay = false;
    if (entry.isAuxiliary) return;
    this.#sinceFlush.sent++;
    if (entry.isWithheld) this.#report(`a body was lost: ${NOT_REDACTED}`);
    if (entry.isTooLargeToPost) this.#report(`a body was lost: ${TOO_LARGE}`);
  }

  /** There is no entry if capture failed before it could make one. */
  noteLost(error: unknown, entry?: Entry): void {
    if (entry?.isAuxiliary) return;
    const reason = describeError(error);
    const startedAt = (entry?.wireFields.started_at as number | undefined) ?? Date.now();
    this.#sinceFlush.failed++;
    this.unsentGap = widenGap(this.unsentGap, startedAt, reason);
    this.#report(`a record was lost: ${reason}`);
  }

  /** Warns, once in an outage, that records are kept for later. A flush gives how many it leaves, and they count as failed. */
  noteDelay(reason: string, leftByFlush = 0): void {
    const message = `records are kept while the process lives: ${reason}`;
    this.#sinceFlush.failed += leftByFlush;
    if (leftByFlush) this.#listError(message);
    if (!this.#hasWarnedOfDelay) this.#warn(message);
    this.#hasWarnedOfDelay = true;
  }

  /** Gives the counts, and starts them again from zero. */
  takeCounts(): FlushResult {
    const counts = this.#sinceFlush;
    this.#sinceFlush = { sent: 0, failed: 0 };
    return counts;
  }

  #listError(message: string): void {
    this.#sinceFlush.errors = [...new Set(this.#sinceFlush.errors).add(message)].slice(0, MAX_LISTED_ERRORS);
  }

  #report(message: string): void {
    this.#listError(message);
    this.#warn(message);
  }
}
