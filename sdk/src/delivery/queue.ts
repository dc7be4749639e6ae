import { toBytes } from "../core/bytes.ts";
import { type CompactRequest, compactAndRemember } from "./delta-bases.ts";
import type { Entry } from "./entry.ts";
import { MAX_PROCESS_BYTES, MAX_QUEUE_BYTES } from "./limits.ts";
import { bytesHeldByProcess, type Share, shares } from "./process-share.ts";

/** The entries that are neither stored nor lost, and the bound on the memory that they hold. */
export interface Queue {
  /** Oldest first. An entry stays here while it is being posted, so that no failure can mislay it. */
  waitingEntries: Set<Entry>;
  /** Counts the entry's memory against the bounds. Gives false, and counts nothing, if one of them has been reached. */
  reserveRoom(entry: Entry): boolean;
  /**
   * Replaces each new request with its compact form, and counts what is held. It takes time in proportion to those
   * requests, so it is left to the sender in the background unless the queue is full.
   */
  compactAndMeasure(): void;
  /** Counts this queue against the bound of the process until `time`. */
  holdShareUntil(time: number): void;
  releaseShare(): void;
}

export function createQueue(): Queue {
  const waitingEntries = new Set<Entry>();
  const recentRequests: CompactRequest[] = [];
  /** Its size is an upper bound. Entries that have left are still counted until the queue is measured again. */
  const share: Share = { heldBytes: 0, heldUntil: 0 };
  /** False if entries have come since the queue was measured, so that measuring it again may find room. */
  let isMeasured = true;

  const isFull = (): boolean => share.heldBytes > MAX_QUEUE_BYTES || bytesHeldByProcess() > MAX_PROCESS_BYTES;

  function count(entry: Entry): void {
    share.heldBytes += (entry.heldBytes ?? 0) + (entry.response?.length ?? 0);
  }

  function compactAndMeasure(): void {
    share.heldBytes = 0;
    for (const entry of waitingEntries) {
      if (entry.request !== undefined) {
        entry.compactRequest = compactAndRemember(toBytes(entry.request), recentRequests);
        entry.heldBytes = entry.compactRequest.heldBytes;
        entry.request = undefined;
      }
      count(entry);
    }
    // However little is waiting, it keeps the trace object in memory, and with it the requests that serve as bases.
    share.heldBytes = Math.max(share.heldBytes, recentRequests[0]?.size ?? 0);
    isMeasured = true;
  }

  return {
    waitingEntries,
    compactAndMeasure,

    reserveRoom(entry) {
      if (!isMeasured && isFull()) compactAndMeasure();
      if (isFull()) return false;
      count(entry);
      isMeasured = false;
      return true;
    },

    holdShareUntil(time) {
      share.heldUntil = time;
      shares.add(share);
    },

    releaseShare() {
      share.heldBytes = 0;
      shares.delete(share);
    },
  };
}
