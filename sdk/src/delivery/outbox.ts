import { describeError, toJson } from "../core/json.ts";
import { deferred } from "./deferred.ts";
import type { Entry } from "./entry.ts";
import type { Ledger } from "./ledger.ts";
import { LARGE_RESPONSE_BYTES, MAX_KEEP_MS, MAX_PAUSE_MS, MAX_POST_CHARACTERS, MAX_WAITING_TRACES } from "./limits.ts";
import { shares } from "./process-share.ts";
import { Queue } from "./queue.ts";
import { createSender, type Sender } from "./sender.ts";
import type { PostResult, Upload } from "./upload.ts";
import { letProcessExit, waitAtMost } from "./wait.ts";

const TIMED_OUT = "the upload timed out";

/** Between `ms` and twice that. Chance keeps many agents from retrying in step. */
const withJitter = (ms: number): number => ms * (1 + Math.random());

/**
 * Decides when one trace's records are posted, one post at a time.
 *
 * A record or a flush sets a deadline, one timeout away. Until then a failed post is soon tried again, and the host is
 * kept waiting. After that, what is left is tried in the background, ever more rarely, for as long as the host lives.
 */
export class Outbox {
  readonly #ledger: Ledger;
  readonly #timeout: number;
  readonly #queue = new Queue();
  readonly #sender: Sender;

  #deadline = 0;
  /** How many posts in a row have failed, and why. */
  #failures = 0;
  #failureReason = TIMED_OUT;
  /** Nothing is posted before this time, whatever is recorded or flushed. */
  #retryAt = 0;
  #waitingFlushes = 0;
  /** The post that is under way, with the wait before it. */
  #turn: Promise<void> | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;
  /** What the host waits for. It is undefined while nothing is waiting, or only the background is at work. */
  #hostWait: ReturnType<typeof deferred<void>> | undefined;

  constructor(traceId: string, upload: Upload, ledger: Ledger, timeout: number) {
    this.#sender = createSender(traceId, upload, this.#queue, ledger);
    this.#ledger = ledger;
    this.#timeout = timeout;
  }

  enqueueEntry(entry: Entry): void {
    const responseBytes = entry.response?.length ?? 0;
    entry.queuedAt = Date.now();
    entry.heldBytes = (entry.request ?? toJson(entry.wireFields)).length;
    // A large request may fit in a post only as a delta, so it must not overtake its base.
    entry.givesWay = entry.heldBytes + responseBytes > MAX_POST_CHARACTERS;
    if (!this.#queue.reserveRoom(entry)) return this.#ledger.noteLost("the upload queue was full", entry);

    // A request and its response may each fit in a post, and not fit in one together. If the request goes ahead, the
    // whole step needs only a small delta on it.
    if (responseBytes > LARGE_RESPONSE_BYTES) {
      const wireFields = { ...entry.wireFields, outcome: null };
      this.#queue.waitingEntries.add({ ...entry, wireFields, response: "", isAuxiliary: true });
    }
    this.#queue.waitingEntries.add(entry);
  }

  /** Has what is waiting leave within `delayMs`. Resolves when all of it is stored, lost or left to the background. */
  sendWithin(delayMs: number): Promise<void> {
    this.#extendDeadline();
    // What can wait leaves with the post that is already scheduled.
    if (!delayMs || !this.#hostWait) this.#setTimer(delayMs);
    this.#hostWait ??= deferred();
    return this.#hostWait.promise;
  }

  /** Sends what is waiting now. Gives up when none of that has been settled for a whole timeout. */
  async flush(): Promise<void> {
    let left = [...this.#queue.waitingEntries];
    this.#extendDeadline();
    this.#startTurn();
    let deadline = this.#deadline;

    this.#waitingFlushes++;
    while (this.#turn && (left.length || this.#sender.hasGap()) && Date.now() < deadline) {
      await waitAtMost(deadline - Date.now(), this.#turn);
      const stillLeft = left.filter((entry) => this.#queue.waitingEntries.has(entry));
      if (stillLeft.length < left.length) deadline = Date.now() + this.#timeout;
      left = stillLeft;
    }
    this.#waitingFlushes--;

    const kept = left.filter((entry) => !entry.isAuxiliary).length;
    if (kept) this.#ledger.noteDelay(this.#failureReason, kept);
  }

  #extendDeadline(): void {
    this.#deadline = Date.now() + this.#timeout;
    this.#renewShare(this.#deadline);
  }

  /** The share is next renewed at `time`, or when the post that starts by then has ended. */
  #renewShare(time: number): void {
    this.#queue.holdShareUntil(time + this.#timeout);
  }

  #setTimer(delayMs: number): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#startTurn(), delayMs);
  }

  #startTurn(): void {
    clearTimeout(this.#timer);
    if (this.#queue.waitingEntries.size || this.#sender.hasGap()) this.#turn ??= this.#takeTurn();
    else this.#stop();
  }

  async #takeTurn(): Promise<void> {
    const hadRecords = this.#queue.waitingEntries.size > 0;
    const { isRefused } = await this.#postWhenAllowed();
    this.#turn = undefined;

    // A gap that was refused by itself waits for the next record or flush.
    if (isRefused && !hadRecords && !this.#queue.waitingEntries.size) return this.#stop();
    // A flush does not sit through one refusal after another.
    const isOver = Math.max(Date.now(), this.#retryAt) >= this.#deadline || (isRefused && this.#waitingFlushes);
    if (this.#failures && isOver) this.#leaveToBackground();
    else this.#startTurn();
  }

  async #postWhenAllowed(): Promise<PostResult> {
    if (this.#retryAt > Date.now()) {
      if (this.#retryAt >= this.#deadline) return {};
      await waitAtMost(this.#retryAt - Date.now());
    }
    if (!this.#failures) this.#extendDeadline();
    // A post holds the process open, so one that starts before the deadline ends with it.
    const remainingMs = this.#deadline - Date.now();
    const result = await this.#sender
      .postOnce(remainingMs > 0 ? remainingMs : this.#timeout, this.#failures > 0)
      .catch((error): PostResult => ({ failureReason: describeError(error) }));
    if (result.rejected) {
      this.#failures = 0;
      this.#failureReason = TIMED_OUT;
    } else {
      this.#noteFailure(result);
    }
    return result;
  }

  #noteFailure({ failureReason, retryAfterMs = 0, isRefused }: PostResult): void {
    this.#failures++;
    // A post that the deadline cut short says less than the answer before it.
    this.#failureReason = failureReason ?? this.#failureReason;
    // The waits double from 200 ms, and stay short enough for the last try to come near the deadline.
    const backoffMs = withJitter(Math.min(100 * 2 ** this.#failures, this.#timeout / 16));
    if (!isRefused) this.#retryAt = Date.now() + Math.max(backoffMs, Math.min(retryAfterMs, MAX_KEEP_MS));

    for (const entry of this.#queue.waitingEntries) {
      const age = Date.now() - entry.queuedAt!;
      if (age > MAX_KEEP_MS) {
        this.#sender.loseEntry(this.#failureReason, entry);
      } else if (age > this.#timeout) {
        entry.givesWay = true;
        this.#ledger.noteDelay(this.#failureReason);
      }
    }
  }

  #leaveToBackground(): void {
    const { waitingEntries } = this.#queue;
    if (shares.size > MAX_WAITING_TRACES) {
      for (const entry of waitingEntries) this.#sender.loseEntry(this.#failureReason, entry);
      return this.#stop();
    }
    this.#releaseHost();
    if (waitingEntries.size) this.#ledger.noteDelay(this.#failureReason);

    // The longer it has been since the last record or flush, the longer the pause.
    const idleMs = Date.now() - this.#deadline + this.#timeout;
    const pauseMs = Math.max(this.#retryAt - Date.now(), 0) + withJitter(Math.min(idleMs / 4, MAX_PAUSE_MS));
    this.#renewShare(Date.now() + pauseMs);
    this.#setTimer(pauseMs);
    letProcessExit(this.#timer);
  }

  #stop(): void {
    this.#queue.releaseShare();
    this.#releaseHost();
  }

  #releaseHost(): void {
    this.#hostWait?.resolve();
    this.#hostWait = undefined;
  }
}
