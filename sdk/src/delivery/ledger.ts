import { describeError } from "../core/json.ts";
import type { FlushResult } from "../types.ts";
import type { Entry } from "./entry.ts";
import { type Gap, widenGap } from "./gap.ts";
import { MAX_LISTED_ERRORS } from "./limits.ts";
import { NOT_REDACTED } from "./redact-entry.ts";
import { TOO_LARGE } from "./serialise.ts";

/** Accounts for every record: to the user by `flush` and `onError`, and to the service by a gap. */
export interface Ledger {
  /** The losses that are in no post yet. */
  unsentGap?: Gap;
  noteStored(entry: Entry): void;
  /** There is no entry if capture failed before it could make one. */
  noteLost(error: unknown, entry?: Entry): void;
  /** Warns, once in an outage, that records are kept for later. A flush gives how many it leaves, and they count as failed. */
  noteDelay(reason: string, leftByFlush?: number): void;
  /** Passes on a warning of the service's, once. */
  noteWarning(this: void, warning: string): void;
  /** Gives the counts, and starts them again from zero. */
  takeCounts(): FlushResult;
}

export function createLedger(warn: (message: string) => void): Ledger {
  let sinceFlush: FlushResult = { sent: 0, failed: 0 };
  let hasWarnedOfDelay = false;
  const shownWarnings = new Set<string>();

  function listError(message: string): void {
    sinceFlush.errors = [...new Set(sinceFlush.errors).add(message)].slice(0, MAX_LISTED_ERRORS);
  }

  function report(message: string): void {
    listError(message);
    warn(message);
  }

  return {
    noteStored(entry) {
      hasWarnedOfDelay = false;
      if (entry.isAuxiliary) return;
      sinceFlush.sent++;
      if (entry.isWithheld) report(`a body was lost: ${NOT_REDACTED}`);
      if (entry.isTooLargeToPost) report(`a body was lost: ${TOO_LARGE}`);
    },

    noteLost(error, entry) {
      if (entry?.isAuxiliary) return;
      const reason = describeError(error);
      const startedAt = (entry?.wireFields.started_at as number | undefined) ?? Date.now();
      sinceFlush.failed++;
      // A gap would say that the trace lacks steps or results, and switch off checks of it.
      if (entry?.listName !== "feedback") this.unsentGap = widenGap(this.unsentGap, startedAt, reason);
      report(`a record was lost: ${reason}`);
    },

    noteDelay(reason, leftByFlush = 0) {
      const message = `records are kept while the process lives: ${reason}`;
      sinceFlush.failed += leftByFlush;
      if (leftByFlush) listError(message);
      if (!hasWarnedOfDelay) warn(message);
      hasWarnedOfDelay = true;
    },

    noteWarning(warning) {
      if (!shownWarnings.has(warning)) warn(`the service warns: ${warning}`);
      shownWarnings.add(warning);
    },

    takeCounts() {
      const counts = sinceFlush;
      sinceFlush = { sent: 0, failed: 0 };
      return counts;
    },
  };
}
