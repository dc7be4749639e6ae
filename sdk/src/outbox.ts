import { type Entry, takeBatch } from "./batch.ts";
import { randomId } from "./bytes.ts";
import { describeError } from "./json.ts";
import { compact, release, type RequestBody } from "./request-body.ts";
import { type Destination, upload } from "./upload.ts";
import type { GapRecord } from "./wire.ts";

/** What happened to the records since the last flush. */
export interface FlushResult {
  sent: number;
  failed: number;
  /** Why records failed or lost a body. Absent when none did. */
  errors?: string[];
  /** Calls that had stalled and were left running. Absent when there are none. */
  pending?: number;
}

export interface Outbox {
  /** Queues a record, to leave within `delay` ms. Resolves when it has been stored or given up. */
  add(entry: Entry, delay?: number): Promise<void>;
  /** Reports a record that will not be stored. */
  lose(reason: string, entry?: Entry): void;
  /** Sends what is queued now, and takes the counts. */
  drain(): Promise<FlushResult>;
}

const MAX_QUEUE_BYTES = 32e6;

/** Delivers one trace's records in order, one post at a time, so that a delta never overtakes its base. */
export function createOutbox(traceId: string, to: Destination, onError: (error: Error) => void): Outbox {
  const queue: Entry[] = [];
  const recent: RequestBody[] = [];
  let result: FlushResult = { sent: 0, failed: 0 };
  let gap: (GapRecord & { started_at: number; ended_at: number; count: number }) | undefined;
  let reachable = true;
  let sending: Promise<void> | undefined;
  let timer: ReturnType<typeof setTimeout> | undefined;

  function report(reason: string): void {
    const errors = (result.errors ??= []);
    if (errors.length < 10 && !errors.includes(reason)) errors.push(reason);
    onError(new Error(`ctxtrail: ${reason}`));
  }

  function widenGap(from: number, until: number, count: number, reason: GapRecord["reason"]): void {
    gap ??= { trace_id: traceId, started_at: from, ended_at: until, count: 0, reason };
    gap.started_at = Math.min(gap.started_at, from);
    gap.ended_at = Math.max(gap.ended_at, until);
    gap.count += count;
  }

  function lose(reason: string, entry?: Entry): void {
    if (!entry?.extra) {
      const at = Number((entry?.record as GapRecord | undefined)?.started_at) || Date.now();
      result.failed++;
      widenGap(at, at, 1, reason);
      report(`a record was lost: ${reason}`);
    }
    entry?.settle?.();
  }

  async function sendBatch(): Promise<void> {
    const told = gap;
    gap = undefined;
    if (told) queue.unshift({ list: "gaps", record: { ...told, id: randomId() }, weight: 0, extra: true });
    const { json, entries } = await takeBatch(queue, recent);
    const reply = await upload(to, json).catch(describeError);
    reachable = typeof reply !== "string";
    if (told && !reachable) widenGap(told.started_at, told.ended_at, told.count, told.reason);

    const again: Entry[] = [];
    for (const [path, entry] of entries) {
      const { request } = entry;
      const refusal =
        typeof reply === "string" ? { code: "", message: reply } : reply.rejected.find((each) => each?.path === path);
      if (refusal?.code === "missing_base" && request && !entry.resent) {
        entry.resent = true;
        request.stored = false;
        if (request.base) request.base.stored = false;
        again.push(entry);
        continue;
      }
      if (request) {
        request.stored ||= !refusal && !entry.omitted;
        release(request);
      }
      if (refusal) {
        lose(refusal.message, entry);
        continue;
      }
      if (!entry.extra) result.sent++;
      if (!entry.extra && entry.omitted) report("a body was larger than 10 MB; only its size and hash were stored");
      entry.settle?.();
    }
    queue.unshift(...again);
  }

  const due = (): boolean => queue.length > 0 || (reachable && !!gap);

  async function sendAll(): Promise<void> {
    do {
      await sendBatch().catch((error) => {
        reachable = false;
        for (const entry of queue.splice(0)) lose(describeError(error), entry);
      });
    } while (due());
    sending = undefined;
  }

  function send(): Promise<void> | undefined {
    clearTimeout(timer);
    timer = undefined;
    return (sending ??= due() ? sendAll() : undefined);
  }

  const overfull = (): boolean =>
    queue.length > 1 &&
    queue.reduce((sum, each) => sum + each.weight + (each.request?.weight ?? 0), 0) > MAX_QUEUE_BYTES;

  return {
    lose,
    add: (entry, delay = 0) =>
      new Promise((settle) => {
        entry.settle = settle;
        queue.push(entry);
        // Compacting costs the caller time, so it is left to the sender unless the queue is full.
        if (overfull()) for (const { request } of queue) if (request) compact(request, recent);
        if (overfull()) return lose("the upload queue was full (32 MB)", queue.pop());
        if (!delay) clearTimeout(timer);
        if (!delay || !timer) timer = setTimeout(() => void send(), delay);
      }),
    async drain() {
      reachable = true;
      await send();
      const counts = result;
      result = { sent: 0, failed: 0 };
      return counts;
    },
  };
}
