import { type Entry, scrub, serialise } from "./batch.ts";
import { isText } from "./core/bytes.ts";
import { describeError, toJson } from "./core/json.ts";
import type { Redactor } from "./redact.ts";
import { compact, type RequestBody } from "./request-body.ts";
import type { Upload } from "./upload.ts";
import type { Rejection } from "./core/wire.ts";
import { LARGE_RESPONSE, MAX_QUEUE_BYTES, POST_CHARACTERS, RECORD_OVERHEAD } from "./limits.ts";

/** What happened to the records since the last flush. */
export interface FlushResult {
  sent: number;
  failed: number;
  /** Why records failed or lost a body. Absent when none did. */
  errors?: string[];
  /** Stalled calls and unfinished tools that were left running. Absent when there are none. */
  pending?: number;
}

export interface Outbox {
  /** Queues a record, to leave within `delay` ms. Resolves when it has been stored or given up. */
  add(entry: Entry, delay?: number): Promise<void>;
  /** Reports a record that will not be stored. */
  lose(this: void, error: unknown, entry?: Entry): void;
  /** Sends what is queued now, and takes the counts. */
  flush(): Promise<FlushResult>;
}

/** Delivers one trace's records in order, one post at a time, so that a delta never overtakes its base. */
export function createOutbox(
  trace_id: string,
  upload: Upload,
  onError: (reason: string) => void,
  redact?: Redactor,
): Outbox {
  const queue: Entry[] = [];
  const recent: RequestBody[] = [];
  let result: FlushResult = { sent: 0, failed: 0 };
  let gap: { id: string; started_at: number; ended_at: number; count: number; reason: string } | undefined;
  let reachable = true;
  let flushes = 0;
  /** What the queue weighs, or more: records that leave are taken off only when it seems full and is weighed again. */
  let held = 0;
  /** The queue's length when it was found full. Until that changes, weighing it again would give the same. */
  let fullAt: number | false;
  let sending: Promise<void> | undefined;
  let timer: ReturnType<typeof setTimeout> | undefined;

  function report(reason: string): void {
    result.errors = [...new Set(result.errors).add(reason)].slice(0, 10);
    onError(reason);
  }

  function lose(error: unknown, entry?: Entry): void {
    entry?.done?.();
    if (entry?.extra) return;
    const reason = describeError(error);
    const at = (entry?.record.started_at as number | undefined) ?? Date.now();
    result.failed++;
    gap = {
      id: crypto.randomUUID(),
      started_at: Math.min(at, gap?.started_at ?? at),
      ended_at: Math.max(at, gap?.ended_at ?? at),
      count: (gap?.count ?? 0) + 1,
      reason,
    };
    report(`a record was lost: ${reason}`);
  }

  async function post(): Promise<void> {
    const told = gap;
    if (told) queue.unshift({ list: "gaps", record: told, extra: true });
    const lists: Record<string, string[]> = {};
    const taken: [path: string, Entry][] = [];
    for (let size = 0, entry; (entry = queue[0]);) {
      entry.record.trace_id = trace_id;
      compact(entry, recent);
      const json = await serialise(entry);
      size += json.length + RECORD_OVERHEAD;
      if (size > POST_CHARACTERS && taken.length) break;
      entry.sent = !entry.omitted;
      taken.push([`${entry.list}[${(lists[entry.list] ??= []).push(json) - 1}]`, queue.shift()!]);
    }
    const reply = await upload(
      `{${Object.keys(lists)
        .map((name) => `"${name}":[${lists[name]!.join()}]`)
        .join()}}`,
    );
    reachable = !isText(reply);
    // Records may have been lost while this post was on its way.
    if (reachable && told && !(gap!.count -= told.count)) gap = undefined;

    let again = 0;
    for (const [path, entry] of taken) {
      const refusal: Partial<Rejection> | undefined = isText(reply)
        ? { message: reply }
        : reply.find((each) => each.path === path);
      if (refusal) entry.sent = false;
      if (refusal?.code === "missing_base" && entry.base && !entry.resent) {
        entry.resent = true;
        entry.base.sent = false;
        queue.splice(again++, 0, entry);
        continue;
      }
      // Lets go of the requests behind this one.
      if (entry.request) entry.base = undefined;
      if (refusal) lose(refusal.message, entry);
      else if (!entry.extra) {
        result.sent++;
        if (entry.omitted) report(`a body was lost: ${entry.omitted}`);
      }
      entry.done?.();
    }
    // Someone is waiting, and each post that is left would take the whole timeout again.
    if (flushes && !reachable) throw reply;
  }

  const due = (): unknown => queue.length || (reachable && gap);

  async function postAll(): Promise<void> {
    while (due()) {
      await post().catch((error) => {
        reachable = false;
        for (const entry of queue.splice(0)) lose(error, entry);
      });
    }
    sending = undefined;
  }

  function send(): Promise<void> | undefined {
    clearTimeout(timer);
    timer = undefined;
    return (sending ??= due() ? postAll() : undefined);
  }

  const count = (entry: Entry): number => (held += (entry.weight ?? 0) + (entry.response?.length ?? 0));

  return {
    lose,
    add: (entry, delay = 0) =>
      new Promise((done) => {
        if (redact) scrub(entry, redact);
        entry.weight = (entry.request ?? toJson(entry.record)).length;
        // Compacting costs the caller time, so it is left to the sender unless the queue is full.
        if (held > MAX_QUEUE_BYTES && fullAt !== queue.length) {
          held = 0;
          for (const each of queue) {
            compact(each, recent);
            count(each);
          }
          fullAt = held > MAX_QUEUE_BYTES && queue.length;
        }
        entry.done = done;
        if (held > MAX_QUEUE_BYTES) return lose("the upload queue was full", entry);
        count(entry);
        // A request and its response may each fit a post, and not fit one together.
        if ((entry.response?.length ?? 0) > LARGE_RESPONSE)
          queue.push({
            ...entry,
            record: { ...entry.record, outcome: null },
            response: "",
            done: undefined,
            extra: true,
          });
        queue.push(entry);
        if (delay && timer) return;
        clearTimeout(timer);
        // oxlint-disable-next-line typescript/no-misused-promises -- sending never rejects
        timer = setTimeout(send, delay);
      }),
    async flush() {
      reachable = true;
      flushes++;
      await send();
      flushes--;
      const counts = result;
      result = { sent: 0, failed: 0 };
      return counts;
    },
  };
}
