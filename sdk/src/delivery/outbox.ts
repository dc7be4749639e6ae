import { describeError, toJson } from "../core/json.ts";
import { deferred } from "./deferred.ts";
import type { Entry } from "./entry.ts";
import type { Ledger } from "./ledger.ts";
import { LARGE_RESPONSE_BYTES, MAX_KEEP_MS, MAX_PAUSE_MS, MAX_POST_CHARACTERS, MAX_WAITING_TRACES } from "./limits.ts";
import { shares } from "./process-share.ts";
import type { Queue } from "./queue.ts";
import { waitForStepMs } from "./riders.ts";
import type { Sender } from "./sender.ts";
import type { PostResult } from "./upload.ts";
import { letProcessExit, waitAtMost } from "./wait.ts";

const TIMED_OUT = "the upload timed out";

/** Between `ms` and twice that. Chance keeps many agents from retrying in step. */
const withJitter = (ms: number): number => ms * (1 + Math.random());

export interface Outbox {
  enqueueEntry(entry: Entry): void;
  /** Has what is waiting leave when it is due. Resolves when all of it is stored, lost or left to the background. */
  sendSoon(): Promise<void>;
  /** Sends what is waiting now. Gives up when none of that has been settled for a whole timeout. */
  flushWaiting(): Promise<void>;
}

/**
 * Decides when one trace's records are posted, one post at a time.
 *
 * A record or a flush sets a deadline, one timeout away. Until then a failed post is soon tried again, and the host is
 * kept waiting. After that, what is left is tried in the background, ever more rarely, for as long as the host lives.
 */
export function createOutbox(
  queue: Queue,
  sender: Sender,
  ledger: Ledger,
  timeout: number,
  hasOpenCalls: () => boolean,
): Outbox {
  const { waitingEntries } = queue;

  let deadline = 0;
  /** How many posts in a row have failed, and why. */
  let failures = 0;
  let failureReason = TIMED_OUT;
  /** Nothing is posted before this time, whatever is recorded or flushed. */
  let retryAt = 0;
  let waitingFlushes = 0;
  /** The post that is under way, with the wait before it. */
  let turn: Promise<void> | undefined;
  let timer: ReturnType<typeof setTimeout> | undefined;
  /** What the host waits for. It is undefined while nothing is waiting, or only the background is at work. */
  let hostWait: ReturnType<typeof deferred<void>> | undefined;

  function enqueueEntry(entry: Entry): void {
    const responseBytes = entry.response?.length ?? 0;
    entry.queuedAt = Date.now();
    entry.heldBytes = (entry.request ?? toJson(entry.wireFields)).length;
    // A large request may fit in a post only as a delta, so it must not overtake its base.
    entry.givesWay = entry.heldBytes + responseBytes > MAX_POST_CHARACTERS;
    if (!queue.reserveRoom(entry)) return ledger.noteLost("the upload queue was full", entry);

    // A request and its response may each fit in a post, and not fit in one together. If the request goes ahead, the
    // whole step needs only a small delta on it.
    if (responseBytes > LARGE_RESPONSE_BYTES) {
      const wireFields = { ...entry.wireFields, outcome: null };
      waitingEntries.add({ ...entry, wireFields, response: "", isAuxiliary: true });
    }
    waitingEntries.add(entry);
  }

  function sendSoon(): Promise<void> {
    extendDeadline();
    setTimer(0);
    hostWait ??= deferred();
    return hostWait.promise;
  }

  async function flushWaiting(): Promise<void> {
    let left = [...waitingEntries];
    extendDeadline();
    startTurn();
    let giveUpAt = deadline;

    waitingFlushes++;
    while (turn && (left.length || sender.hasGap()) && Date.now() < giveUpAt) {
      await waitAtMost(giveUpAt - Date.now(), turn);
      const stillLeft = left.filter((entry) => waitingEntries.has(entry));
      if (stillLeft.length < left.length) giveUpAt = Date.now() + timeout;
      left = stillLeft;
    }
    waitingFlushes--;

    const kept = left.filter((entry) => !entry.isAuxiliary).length;
    if (kept) ledger.noteDelay(failureReason, kept);
  }

  function extendDeadline(): void {
    deadline = Date.now() + timeout;
    renewShare(deadline);
  }

  /** The share is next renewed at `time`, or when the post that starts by then has ended. */
  function renewShare(time: number): void {
    queue.holdShareUntil(time + timeout);
  }

  function setTimer(delayMs: number): void {
    clearTimeout(timer);
    timer = setTimeout(startTurnIfDue, delayMs);
  }

  function startTurnIfDue(): void {
    const isUrgent = failures || waitingFlushes || sender.hasGap();
    const waitMs = isUrgent ? 0 : waitForStepMs([...waitingEntries], hasOpenCalls());
    if (waitMs > 0) setTimer(waitMs);
    else startTurn();
  }

  function startTurn(): void {
    clearTimeout(timer);
    if (waitingEntries.size || sender.hasGap()) turn ??= takeTurn();
    else stop();
  }

  async function takeTurn(): Promise<void> {
    const hadRecords = waitingEntries.size > 0;
    const { isRefused } = await postWhenAllowed();
    turn = undefined;

    // A gap that was refused by itself waits for the next record or flush.
    if (isRefused && !hadRecords && !waitingEntries.size) return stop();
    // A flush does not sit through one refusal after another.
    const isOver = Math.max(Date.now(), retryAt) >= deadline || (isRefused && waitingFlushes);
    if (failures && isOver) leaveToBackground();
    else startTurnIfDue();
  }

  async function postWhenAllowed(): Promise<PostResult> {
    if (retryAt > Date.now()) {
      if (retryAt >= deadline) return {};
      await waitAtMost(retryAt - Date.now());
    }
    if (!failures) extendDeadline();
    // A post holds the process open, so one that starts before the deadline ends with it.
    const remainingMs = deadline - Date.now();
    const result = await sender
      .postOnce(remainingMs > 0 ? remainingMs : timeout, failures > 0)
      .catch((error): PostResult => ({ failureReason: describeError(error) }));
    if (result.rejected) {
      failures = 0;
      failureReason = TIMED_OUT;
    } else {
      noteFailure(result);
    }
    return result;
  }

  function noteFailure(result: PostResult): void {
    const { retryAfterMs = 0, isRefused } = result;
    failures++;
    // A post that the deadline cut short says less than the answer before it.
    failureReason = result.failureReason ?? failureReason;
    // The waits double from 200 ms, and stay short enough for the last try to come near the deadline.
    const backoffMs = withJitter(Math.min(100 * 2 ** failures, timeout / 16));
    if (!isRefused) retryAt = Date.now() + Math.max(backoffMs, Math.min(retryAfterMs, MAX_KEEP_MS));

    for (const entry of waitingEntries) {
      const age = Date.now() - entry.queuedAt!;
      if (age > MAX_KEEP_MS) {
        sender.loseEntry(failureReason, entry);
      } else if (age > timeout) {
        entry.givesWay = true;
        ledger.noteDelay(failureReason);
      }
    }
  }

  function leaveToBackground(): void {
    if (shares.size > MAX_WAITING_TRACES) {
      for (const entry of waitingEntries) sender.loseEntry(failureReason, entry);
      return stop();
    }
    releaseHost();
    if (waitingEntries.size) ledger.noteDelay(failureReason);

    // The longer it has been since the last record or flush, the longer the pause.
    const idleMs = Date.now() - deadline + timeout;
    const pauseMs = Math.max(retryAt - Date.now(), 0) + withJitter(Math.min(idleMs / 4, MAX_PAUSE_MS));
    renewShare(Date.now() + pauseMs);
    setTimer(pauseMs);
    letProcessExit(timer);
  }

  function stop(): void {
    queue.releaseShare();
    releaseHost();
  }

  function releaseHost(): void {
    hostWait?.resolve();
    hostWait = undefined;
  }

  return { enqueueEntry, sendSoon, flushWaiting };
}
