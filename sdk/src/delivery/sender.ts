import type { Rejection } from "../core/wire.ts";
import { makeBatch } from "./batch.ts";
import type { CompactRequest } from "./delta-bases.ts";
import type { Entry } from "./entry.ts";
import { describeByHeldChunks } from "./held-chunks.ts";
import type { Ledger } from "./ledger.ts";
import { MIN_BYTES_TO_ASK } from "./limits.ts";
import type { Queue } from "./queue.ts";
import { postBatch, type PostResult, type Upload } from "./upload.ts";

/** Makes one post at a time from a queue, and settles what it carried. The outbox decides when. */
export interface Sender {
  /** Whether there are losses that the service has not heard of. */
  hasGap(): boolean;
  /** Every record has an id, so the service stores a repeated one once. */
  postOnce(timeoutMs: number, isRetry: boolean): Promise<PostResult>;
  loseEntry(this: void, error: unknown, entry: Entry): void;
}

/** Whether an entry has a large request, of which this trace object's earlier ones supply less than a quarter. */
function isMostlyNew({ compactRequest: request, wasAskedAbout }: Entry): boolean {
  return !wasAskedAbout && !!request && request.heldBytes > Math.max(MIN_BYTES_TO_ASK, request.size * 0.75);
}

/** `questionsLeft` is how often it may ask the service which chunks of a request it holds. */
export function createSender(
  traceId: string,
  upload: Upload,
  queue: Queue,
  ledger: Ledger,
  questionsLeft: number,
): Sender {
  const { waitingEntries } = queue;
  /** A gap does not change once it has been posted, because the service may have stored it. Later losses make another. */
  let postedGap: Entry | undefined;
  let lastStored: CompactRequest | undefined;

  function removeEntry(entry: Entry): void {
    waitingEntries.delete(entry);
    // A request that is held whole has no more use for its delta, which would keep the whole chain of earlier requests in memory.
    if (entry.compactRequest?.wholeBytes) entry.compactRequest.asDelta = undefined;
  }

  function loseEntry(error: unknown, entry: Entry): void {
    removeEntry(entry);
    ledger.noteLost(error, entry);
  }

  async function askAboutChunks(entry: Entry | undefined, timeoutMs: number): Promise<void> {
    if (!entry || !questionsLeft) return;
    questionsLeft--;
    entry.wasAskedAbout = true;
    try {
      entry.deltaOnHeld = await describeByHeldChunks(entry.compactRequest!, traceId, upload, timeoutMs);
    } catch {
      // The question only saves bytes. If the service is failing, the post that follows will say why.
      questionsLeft = 0;
    }
  }

  /** Settles an entry of a post that the service has read. */
  function settle(entry: Entry, rejection: Rejection | undefined): void {
    const request = entry.compactRequest;
    if (entry === postedGap) postedGap = undefined;
    if (!rejection) {
      if (request?.isOnService) lastStored = request;
      removeEntry(entry);
      ledger.noteStored(entry);
    } else if (entry.deltaOnHeld) {
      // The chunks may be gone, or an older version of the service may have answered. The entry stays, to go without them.
      entry.deltaOnHeld = undefined;
    } else if (rejection.code === "missing_base" && request?.asDelta && entry.missingBases !== 2) {
      // The entry stays in the queue, to go with another base or with none.
      request.asDelta.baseRequest.isOnService = false;
      entry.missingBases = (entry.missingBases ?? 0) + 1;
    } else {
      loseEntry(rejection.message, entry);
    }
  }

  return {
    hasGap: () => Boolean(postedGap ?? ledger.unsentGap),
    loseEntry,

    async postOnce(timeoutMs, isRetry) {
      if (ledger.unsentGap && !postedGap) {
        postedGap = { listName: "gaps", wireFields: ledger.unsentGap, isAuxiliary: true };
        ledger.unsentGap = undefined;
      }
      queue.compactAndMeasure();
      const all = [...waitingEntries];
      // A record that keeps failing may itself be the cause, and must not hold back those that came after it.
      const preferred = isRetry ? all.filter((entry) => !entry.givesWay) : all;
      const entries = preferred.length ? preferred : all;
      if (postedGap) entries.push(postedGap);

      const startedAt = Date.now();
      await askAboutChunks(entries.find(isMostlyNew), timeoutMs / 4);
      const timeLeftMs = timeoutMs - Math.min(Date.now() - startedAt, timeoutMs / 4);

      const { json, entriesByPath } = await makeBatch(entries, traceId, lastStored, loseEntry);
      const result: PostResult = entriesByPath.size ? await postBatch(upload, json, timeLeftMs) : { rejected: [] };
      result.serviceWarnings?.forEach(ledger.noteWarning);
      for (const [path, entry] of entriesByPath) {
        const rejection = result.rejected?.find((each) => each.path === path);
        if (entry.compactRequest && (rejection || !result.rejected)) entry.compactRequest.isOnService = false;
        if (result.rejected) settle(entry, rejection);
        else if (result.isRefused) loseEntry(result.failureReason, entry);
      }
      return result;
    },
  };
}
