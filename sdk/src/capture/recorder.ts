import type { Entry } from "../delivery/entry.ts";
import { createLedger } from "../delivery/ledger.ts";
import { DEFAULT_TIMEOUT_MS, MAX_QUESTIONS } from "../delivery/limits.ts";
import { createOutbox } from "../delivery/outbox.ts";
import { createQueue } from "../delivery/queue.ts";
import { redactEntry } from "../delivery/redact-entry.ts";
import { createRedactor } from "../delivery/redactor.ts";
import { createSender } from "../delivery/sender.ts";
import { createUpload } from "../delivery/upload.ts";
import { waitAtMost } from "../delivery/wait.ts";
import type { FlushResult, TraceOptions } from "../types.ts";
import { plainGlobalFetch } from "./global-fetch.ts";
import { createWarner, serviceKey, serviceUrl } from "./settings.ts";

/** A model call or a tool that has started and is not yet in the outbox. */
export interface OpenCall {
  /** When something last arrived. A flush waits for the call until it has been silent for the whole timeout. */
  lastActivityAt: number;
  whenQueued: Promise<unknown>;
  /** Reads the rest of the response without waiting for the caller. */
  readToEnd?(): void;
  /** Queues the request by itself, if that has not been done. */
  sendAhead?(): Promise<void>;
}

/** What a trace and its children share, and capture's only way to delivery. */
export interface Recorder {
  openCalls: Set<OpenCall>;
  /** How long the slowest model call so far took. */
  slowestCallMs: number;
  /** A new record's id, under the name `idField`, and its place in the trace. */
  stampRecord(idField: "id" | "step_id"): { seq: number; started_at: number };
  /** Queues a record. Resolves when the host has no more reason to wait. */
  deliverEntry(entry: Entry): Promise<void>;
  /** Reports a record that could not be made. */
  noteLost(this: void, error: unknown): void;
  /** Asks the host to live until `work` is done. */
  keepHostAlive(work: Promise<unknown>): void;
  /** Runs capture code, unless there is no service to record to. What it throws is a lost record, and goes no further. */
  tryCapture<T>(capture: () => T): T | void;
  flush(this: void): Promise<FlushResult>;
}

export function createRecorder(traceId: string, options: TraceOptions): Recorder {
  const { timeout = DEFAULT_TIMEOUT_MS } = options;
  const url = serviceUrl(options);
  const warn = createWarner(options);
  const transport = options.transport ?? plainGlobalFetch();
  const upload = createUpload(url, serviceKey(options), transport);
  const ledger = createLedger(warn);
  const openCalls = new Set<OpenCall>();
  const queue = createQueue();
  // Only a trace that the user has named can have been begun by another trace object.
  const sender = createSender(traceId, upload, queue, ledger, options.id == null ? 0 : MAX_QUESTIONS);
  const outbox = createOutbox(queue, sender, ledger, timeout, () => openCalls.size > 0);
  const redactor = options.redact && createRedactor(options.redact);
  let lastSeq = 0;
  let lastStartedAt = 0;

  if (!url) warn("no url or CTXTRAIL_URL is set");

  function noteLost(error: unknown): void {
    ledger.noteLost(error);
    void outbox.sendSoon();
  }

  async function waitUntilQueuedOrSilent(call: OpenCall): Promise<void> {
    const remainingMs = (): number => call.lastActivityAt + timeout - Date.now();
    while (openCalls.has(call) && remainingMs() > 0) await waitAtMost(remainingMs(), call.whenQueued);
  }

  return {
    openCalls,
    slowestCallMs: 0,

    stampRecord(idField) {
      // Neither value may go backwards. Counting in microseconds also orders the records that two trace objects make
      // within one millisecond.
      lastSeq = Math.max(lastSeq + 1, Math.floor(performance.now() * 1000));
      lastStartedAt = Math.max(lastStartedAt, Date.now());
      return { [idField]: crypto.randomUUID().slice(-12), seq: lastSeq, started_at: lastStartedAt };
    },

    deliverEntry(entry) {
      if (redactor) redactEntry(entry, redactor);
      outbox.enqueueEntry(entry);
      return outbox.sendSoon();
    },

    noteLost,

    keepHostAlive(work) {
      try {
        options.waitUntil?.(work);
      } catch {
        // The host's request is over. The upload goes on for as long as the host lets it.
      }
    },

    tryCapture(capture) {
      try {
        if (url) return capture();
      } catch (error) {
        noteLost(error);
      }
    },

    async flush() {
      const calls = [...openCalls];
      for (const call of calls) call.readToEnd?.();
      for (const call of calls) await waitUntilQueuedOrSilent(call);
      const stalled = calls.filter((call) => openCalls.has(call));
      // The host may end as soon as it has flushed.
      for (const call of stalled) await call.sendAhead?.();
      await outbox.flushWaiting();
      return { ...ledger.takeCounts(), ...(stalled.length && { pending: stalled.length }) };
    },
  };
}
