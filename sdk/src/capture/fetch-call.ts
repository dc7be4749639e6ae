// Records one HTTP attempt at a model, from its request to the end of its response.
import { describeError, OMITTED_AS_OPAQUE } from "../core/json.ts";
import type { Outcome, StepRecord } from "../core/wire.ts";
import { deferred } from "../delivery/deferred.ts";
import { MAX_SEND_AHEAD_MS, MIN_SEND_AHEAD_MS, UNREAD_STREAM_MS } from "../delivery/limits.ts";
import { waitAtMost } from "../delivery/wait.ts";
import type { OpenCall, Recorder } from "./recorder.ts";
import { copyRequest, type FetchInput } from "./request-copy.ts";
import { type ResponseTap, tapResponse } from "./response-tap.ts";

/** Some errors quote the URL or a header, credentials and all. */
const URL_OR_QUOTATION = /https?:\S+|".*"/gs;

const fieldsFromHeaders = ({ status, headers }: Response): Partial<StepRecord> => ({
  status,
  content_type: headers.get("content-type"),
  request_id: headers.get("x-request-id") ?? headers.get("request-id"),
});

/**
 * Starts recording a call, and gives the function that makes it. The two are apart because a failure here only loses
 * the record, while that function fails exactly when `inner` does.
 */
export function beginFetchCall(
  recorder: Recorder,
  labels: Partial<StepRecord>,
  input: FetchInput,
  init: RequestInit | undefined,
): (inner: typeof fetch) => Promise<Response> {
  const requestFields = { ...labels, ...recorder.stampRecord("step_id") };
  const { initToSend, copiedBody } = copyRequest(input, init, recorder.noteLost);
  const ending = deferred<Partial<StepRecord>>();
  let responseFields: Partial<StepRecord> | undefined;
  let tap: ResponseTap | undefined;
  let mustReadToEnd = false;
  let isSentAhead = false;
  let delivery: Promise<void> | undefined;

  /** Only the first call counts. */
  function end(outcome: Outcome, error?: unknown): void {
    const signal = initToSend?.signal ?? (input as Request).signal;
    ending.resolve({
      ended_at: Date.now(),
      outcome: signal?.aborted ? "aborted" : outcome,
      error: error && recorder.tryCapture(() => describeError(error).replace(URL_OR_QUOTATION, "…")),
    });
  }

  function readToEnd(): void {
    mustReadToEnd = true;
    void tap?.readToEnd();
  }

  function noteActivity(): void {
    call.lastActivityAt = Date.now();
  }

  /** Stores the request of a slow call, so that the step exists even if the host dies before the response ends. */
  async function sendAhead(): Promise<void> {
    if (isSentAhead) return;
    isSentAhead = true;
    // A body that is a stream may itself be what has stalled.
    const request = await waitAtMost(UNREAD_STREAM_MS, Promise.resolve(copiedBody));
    if (!request) return;
    void recorder.deliverEntry({ listName: "steps", wireFields: { ...requestFields }, request, isAuxiliary: true });
  }

  async function queueWhenEnded(): Promise<void> {
    const endFields = await ending.promise;
    timers.forEach(clearTimeout);
    recorder.slowestCallMs = Math.max(recorder.slowestCallMs, Date.now() - requestFields.started_at);
    const request = await copiedBody;
    if (request) {
      const wireFields = { ...requestFields, ...responseFields, ...endFields };
      delivery = recorder.deliverEntry({ listName: "steps", wireFields, request, response: tap?.receivedBytes() });
    }
    recorder.openCalls.delete(call);
  }

  const sendAheadMs = Math.min(Math.max(2 * recorder.slowestCallMs, MIN_SEND_AHEAD_MS), MAX_SEND_AHEAD_MS);
  const timers = [setTimeout(readToEnd, UNREAD_STREAM_MS), setTimeout(() => void sendAhead(), sendAheadMs)];
  const call: OpenCall = { lastActivityAt: Date.now(), whenQueued: queueWhenEnded(), readToEnd, sendAhead };
  recorder.openCalls.add(call);
  recorder.keepHostAlive(call.whenQueued.then(() => delivery));

  return async (inner) => {
    let response: Response | undefined;
    try {
      response = await inner(input, initToSend);
      responseFields = fieldsFromHeaders(response);
      noteActivity();
      tap = tapResponse(response, noteActivity, end);
      // Only a stream is read at the caller's pace, so that the caller can stop it.
      const isStream = response.ok && responseFields.content_type?.includes("stream");
      if (mustReadToEnd || !isStream) readToEnd();
      return tap.callerResponse;
    } catch (error) {
      if (!response) {
        end("failed", error);
        throw error;
      }
      // The call worked, and its response cannot be tapped. The caller gets the original, and the step has no body.
      responseFields = { ...responseFields, response_omitted: OMITTED_AS_OPAQUE };
      end("complete");
      return response;
    }
  };
}
