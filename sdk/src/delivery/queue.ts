import { toBytes } from "../core/bytes.ts";
import { DeltaBases } from "./delta-bases.ts";
import type { Entry } from "./entry.ts";
import { MAX_QUEUE_BYTES } from "./limits.ts";

/** The entries that wait to be posted, and the bound on the memory that they hold. */
export class Queue {
  /** Oldest first. The sender takes entries from the front, and puts back there what must go next. */
  readonly waitingEntries: Entry[] = [];
  readonly #bases = new DeltaBases();
  /** An upper bound. Entries that have left are still counted until the queue seems full and is measured again. */
  #heldBytes = 0;
  /** How long the queue was when it was measured and found full. At that length, measuring again would not help. */
  #lengthWhenFull: number | undefined;

  /** Counts the entry's memory against the bound. Gives false, and counts nothing, if the queue is full. */
  reserveRoom(entry: Entry): boolean {
    if (this.#isFull() && this.#lengthWhenFull !== this.waitingEntries.length) this.#compactAndMeasure();
    if (this.#isFull()) return false;
    this.#count(entry);
    return true;
  }

  /**
   * Replaces the entry's request with its compact form, unless that is done. It takes time in proportion to the
   * request, so it is left to the sender in the background unless the queue is full.
   */
  compactEntry(entry: Entry): void {
    if (entry.request === undefined) return;
    entry.compactRequest = this.#bases.compactAndRemember(toBytes(entry.request));
    entry.heldBytes = entry.compactRequest.heldBytes;
    entry.request = undefined;
  }

  #isFull(): boolean {
    return this.#heldBytes > MAX_QUEUE_BYTES;
  }

  #count(entry: Entry): void {
    this.#heldBytes += (entry.heldBytes ?? 0) + (entry.response?.length ?? 0);
  }

  #compactAndMeasure(): void {
    this.#heldBytes = 0;
    for (const entry of this.waitingEntries) {
      this.compactEntry(entry);
      this.#count(entry);
    }
    this.#lengthWhenFull = this.#isFull() ? this.waitingEntries.length : undefined;
  }
}
