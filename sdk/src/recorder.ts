import { randomId } from "./bytes.ts";
import { describeError } from "./json.ts";
import type { FlushResult, Outbox } from "./outbox.ts";
import { within } from "./upload.ts";

/** A model call that has started and is not yet in the outbox. */
export interface OpenCall {
  /** When something last arrived. */
  activeAt: number;
  queued: Promise<unknown>;
  /** Reads the response without waiting for the caller. */
  hurry(): void;
}

export interface Stamp {
  trace_id: string;
  seq: number;
  started_at: number;
}

/** What a trace and its children share. */
export interface Recorder {
  outbox: Outbox;
  open: Set<OpenCall>;
  /** A new record's id, and its place in the trace. */
  stamp(this: void): [id: string, stamp: Stamp];
  /** Keeps the host alive until `work` is done. */
  hold(this: void, work: Promise<unknown>): void;
  /** Runs capture code. If it throws, that is a lost record and never the host's problem. */
  guard<T>(capture: () => T): T | undefined;
  flush(): Promise<FlushResult>;
}

export function createRecorder(
  traceId: string,
  outbox: Outbox,
  timeout: number,
  waitUntil: (work: Promise<unknown>) => void,
): Recorder {
  const open = new Set<OpenCall>();
  let seq = 0;
  let now = 0;

  return {
    outbox,
    open,
    stamp() {
      // Neither goes backwards. Microseconds also order two trace objects' records within one millisecond.
      now = Math.max(now, Date.now());
      seq = Math.max(seq + 1, Math.floor(performance.now() * 1000));
      return [randomId(), { trace_id: traceId, seq, started_at: now }];
    },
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
        outbox.lose(describeError(error));
        return undefined;
      }
    },
    async flush() {
      const calls = [...open];
      for (const call of calls) call.hurry();
      for (const call of calls) {
        for (let left; open.has(call) && (left = call.activeAt + timeout - Date.now()) > 0;) {
          await within(left, call.queued);
        }
      }
      const pending = calls.filter((call) => open.has(call)).length;
      return { ...(await outbox.drain()), ...(pending && { pending }) };
    },
  };
}
