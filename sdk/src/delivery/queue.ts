import { toBytes } from "../core/bytes.ts";
import { DeltaBases } from "./delta-bases.ts";
import type { Entry } from "./entry.ts";
import { MAX_PROCESS_BYTES, MAX_QUEUE_BYTES } from "./limits.ts";
import { bytesHeldByProcess, type Share, shares } from "./process-share.ts";

/** The entries that are neither stored nor lost, and the bound on the memory that they hold. */
export class Queue {
  /** Oldest first. An entry stays here while it is being posted, so that no failure can mislay it. */
  readonly waitingEntries = new Set<Entry>();
  readonly #bases = new DeltaBases();
  /** Its size is an upper bound. Entries that have left are still counted until the queue is measured again. */
  readonly #share: Share = { heldBytes: 0, heldUntil: 0 };
  #latestRequestBytes = 0;
  /** False if entries have come since the queue was measured, so that measuring it again may find room. */
  #isMeasured = true;

  /** Counts the entry's memory against the bounds. Gives false, and counts nothing, if one of them has been reached. */
  reserveRoom(entry: Entry): boolean {
    if (!this.#isMeasured && this.#isFull()) this.compactAndMeasure();
    if (this.#isFull()) return false;
    this.#count(entry);
    this.#isMeasured = false;
    return true;
  }

  /**
   * Replaces each new request with its compact form, and counts what is held. It takes time in proportion to those
   * requests, so it is left to the sender in the background unless the queue is full.
   */
  compactAndMeasure(): void {
    this.#share.heldBytes = 0;
    for (const entry of this.waitingEntries) {
      if (entry.request !== undefined) {
        entry.compactRequest = this.#bases.compactAndRemember(toBytes(entry.request));
        entry.heldBytes = entry.compactRequest.heldBytes;
        entry.request = undefined;
        this.#latestRequestBytes = entry.compactRequest.size;
      }
      this.#count(entry);
    }
    // However little is waiting, it keeps the trace object in memory, and with it the requests that serve as bases.
    this.#share.heldBytes = Math.max(this.#share.heldBytes, this.#latestRequestBytes);
    this.#isMeasured = true;
  }

  /** Counts this queue against the bound of the process until `time`. */
  holdShareUntil(time: number): void {
    this.#share.heldUntil = time;
    shares.add(this.#share);
  }

  releaseShare(): void {
    this.#share.heldBytes = 0;
    shares.delete(this.#share);
  }

  #isFull(): boolean {
    return this.#share.heldBytes > MAX_QUEUE_BYTES || bytesHeldByProcess() > MAX_PROCESS_BYTES;
  }

  #count(entry: Entry): void {
    this.#share.heldBytes += (entry.heldBytes ?? 0) + (entry.response?.length ?? 0);
  }
}
