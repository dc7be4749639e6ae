import type { FlushResult, Outbox } from "./outbox.ts";
import { within } from "./upload.ts";

/** A model call that has started and is not yet in the outbox. */
export interface OpenCall {
  /** When something last arrived. */
  at: number;
  done: Promise<unknown>;
  /** Reads the response without waiting for the caller. */
  drain(): void;
}

/** What a trace and its children share. */
export interface Recorder extends Outbox {
  open: Set<OpenCall>;
  /** A new record's id, under the name `field`, and its place in the trace. */
  stamp(field: "id" | "step_id"): { seq: number; started_at: number };
  /** Keeps the host alive until `work` is done. */
  hold(work: Promise<unknown>): void;
  /** Runs capture code. If it throws, that is a lost record and never the host's problem. */
  guard<T>(capture: () => T): T | void;
}

export function createRecorder(outbox: Outbox, timeout: number, waitUntil: (work: Promise<unknown>) => void): Recorder {
  const open = new Set<OpenCall>();
  let seq = 0;
  let now = 0;

  return {
    ...outbox,
    open,
    // Neither goes backwards. Microseconds also order two trace objects' records within one millisecond.
    stamp: (field) => ({
      [field]: crypto.randomUUID().slice(-12),
      seq: (seq = Math.max(seq + 1, Math.floor(performance.now() * 1000))),
      started_at: (now = Math.max(now, Date.now())),
    }),
    hold(work) {
      try {
        waitUntil(work);
      } catch {
        // The host's request is over. The upload goes on for as long as the host lets it.
      }
    },
    guard(capture) {
      try {
        return capture();
      } catch (error) {
        outbox.lose(error);
      }
    },
    async flush(): Promise<FlushResult> {
      const calls = [...open];
      for (const call of calls) call.drain();
      for (const call of calls) {
        for (let left; open.has(call) && (left = call.at + timeout - Date.now()) > 0;) await within(left, call.done);
      }
      const pending = calls.filter((call) => open.has(call)).length;
      return { ...(await outbox.flush()), ...(pending && { pending }) };
    },
  };
}
