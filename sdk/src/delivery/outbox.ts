import { toJson } from "../core/json.ts";
import type { Rejection } from "../core/wire.ts";
import { takeBatch } from "./batch.ts";
import type { Entry } from "./entry.ts";
import { remainingGap } from "./gap.ts";
import type { Ledger } from "./ledger.ts";
import { LARGE_RESPONSE_BYTES } from "./limits.ts";
import { Queue } from "./queue.ts";
import type { Upload } from "./upload.ts";

/** Delivers one trace's records in order, one post at a time, so that a delta never overtakes its base. */
export class Outbox {
  readonly #traceId: string;
  readonly #upload: Upload;
  readonly #ledger: Ledger;
  readonly #queue = new Queue();

  /** False after a post has failed. A gap is then not worth a post of its own, and waits for a record or a flush. */
  #isServiceReachable = true;
  #waitingFlushes = 0;
  #sending: Promise<void> | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(traceId: string, upload: Upload, ledger: Ledger) {
    this.#traceId = traceId;
    this.#upload = upload;
    this.#ledger = ledger;
  }

  /** Queues an entry, to leave within `delayMs`. */
  enqueueEntry(entry: Entry, delayMs: number): void {
    entry.heldBytes = (entry.request ?? toJson(entry.wireFields)).length;
    if (!this.#queue.reserveRoom(entry)) return this.#ledger.noteLost("the upload queue was full", entry);

    // A request and its response may each fit in a post, and not fit in one together. If the request goes ahead, the
    // whole step needs only a small delta on it.
    if ((entry.response?.length ?? 0) > LARGE_RESPONSE_BYTES) {
      this.#queue.waitingEntries.push({
        ...entry,
        wireFields: { ...entry.wireFields, outcome: null },
        response: "",
        onStoredOrLost: undefined,
        isAuxiliary: true,
      });
    }
    this.#queue.waitingEntries.push(entry);

    // An entry that can wait leaves with the post that is already scheduled.
    if (delayMs && this.#timer) return;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => void this.#startSending(), delayMs);
  }

  /** Sends what is queued without delay, and resolves when all of it has been stored or given up. */
  async flush(): Promise<void> {
    this.#isServiceReachable = true;
    this.#waitingFlushes++;
    await this.#startSending();
    this.#waitingFlushes--;
  }

  #hasWork(): boolean {
    return this.#queue.waitingEntries.length > 0 || (this.#isServiceReachable && !!this.#ledger.unsentGap);
  }

  /** Never rejects. */
  #startSending(): Promise<void> | undefined {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (this.#hasWork()) this.#sending ??= this.#sendAll();
    return this.#sending;
  }

  async #sendAll(): Promise<void> {
    while (this.#hasWork()) await this.#sendBatch().catch((error) => this.#abandonQueue(error));
    this.#sending = undefined;
  }

  async #sendBatch(): Promise<void> {
    const gap = this.#ledger.unsentGap;
    if (gap) this.#queue.waitingEntries.unshift({ listName: "gaps", wireFields: gap, isAuxiliary: true });
    const { json, entriesByPath } = await takeBatch(this.#queue, this.#traceId);
    const { rejected, failureReason } = await this.#upload(json);
    this.#isServiceReachable = !failureReason;
    if (gap && !failureReason) this.#ledger.unsentGap = remainingGap(this.#ledger.unsentGap!, gap);

    const toResend: Entry[] = [];
    for (const [path, entry] of entriesByPath) {
      const rejection: Partial<Rejection> | undefined = rejected
        ? rejected.find((each) => each.path === path)
        : { message: failureReason };
      const request = entry.compactRequest;
      if (request && rejection) request.isOnService = false;
      if (rejection?.code === "missing_base" && request?.asDelta && !entry.isResent) {
        // With its base known to be missing, the request goes whole the second time.
        request.asDelta.baseRequest.isOnService = false;
        entry.isResent = true;
        toResend.push(entry);
      } else {
        this.#settle(entry, rejection);
      }
    }
    this.#queue.waitingEntries.unshift(...toResend);

    // A flush is waiting, and each post that is left would take the whole timeout again.
    if (failureReason && this.#waitingFlushes) this.#abandonQueue(failureReason);
  }

  #settle(entry: Entry, rejection: Partial<Rejection> | undefined): void {
    // A request that is held whole has no more use for its delta, which would keep the whole chain of earlier requests in memory.
    if (entry.compactRequest?.wholeBytes) entry.compactRequest.asDelta = undefined;
    if (rejection) this.#ledger.noteLost(rejection.message, entry);
    else this.#ledger.noteStored(entry);
  }

  #abandonQueue(error: unknown): void {
    this.#isServiceReachable = false;
    for (const entry of this.#queue.waitingEntries.splice(0)) this.#ledger.noteLost(error, entry);
  }
}
