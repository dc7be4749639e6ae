import { isText, readAll } from "./core/bytes.ts";
import { describeError, OPAQUE } from "./core/json.ts";
import { publicUrl } from "./core/model-call.ts";
import type { OpenCall, Recorder } from "./recorder.ts";
import { type Tap, tapResponse } from "./response-tap.ts";
import type { Outcome, StepRecord } from "./core/wire.ts";
import { SLOW_CALL_MS } from "./limits.ts";

type Input = Parameters<typeof fetch>[0];

/** Starts recording a call. Returns the function that makes it, which fails only as `inner` does. */
export function captureCall(
  recorder: Recorder,
  labels: Partial<StepRecord>,
  url: URL,
  input: Input,
  init: RequestInit | undefined,
): (inner: typeof fetch) => Promise<Response> {
  const step: Partial<StepRecord> = { ...recorder.stamp("step_id"), ...labels, url: publicUrl(url) };
  // A Request can stand in for `init`, as when a Worker relays one to another URL.
  const whole = init instanceof Request ? init : !init?.body && input;
  let body = whole instanceof Request ? whole.clone().body : init?.body;
  if (!whole && Symbol.asyncIterator in Object(body)) {
    // Any other kind of iterable throws here, and the call goes unrecorded.
    [(init = { ...init }).body, body] = (body as ReadableStream).tee();
  }
  const ready = isText(body) ? body : readAll(new Response(body)).catch(recorder.lose);

  let head: Partial<StepRecord> | undefined;
  // One growing buffer: a stream has a chunk for each token, and a copy of each costs more than its bytes do.
  let received = new Uint8Array();
  let size = 0;
  let tap: Tap | undefined;
  let hurried = false;
  let delivered: Promise<void> | void;
  let end!: (outcome: Outcome, error?: unknown) => void;
  const ended = new Promise<Partial<StepRecord>>((resolve) => {
    end = (outcome, error) =>
      resolve({
        ended_at: Date.now(),
        outcome: (init?.signal ?? (input as Request).signal)?.aborted ? "aborted" : outcome,
        // Some errors quote the URL or a header, credentials and all.
        error: error && recorder.guard(() => describeError(error).replace(/https?:\S+|".*"/gs, "…")),
      });
  });

  const call: OpenCall = {
    at: Date.now(),
    drain() {
      hurried = true;
      void tap?.[1]();
    },
    done: ended.then(async (ending) => {
      clearTimeout(timer);
      const request = await ready;
      if (request)
        delivered = recorder.add({
          list: "steps",
          record: { ...step, ...head, ...ending },
          request,
          response: tap && received.slice(0, size),
        });
      recorder.open.delete(call);
    }),
  };
  // oxlint-disable-next-line typescript/no-misused-promises -- nothing in it rejects
  const timer = setTimeout(async () => {
    call.drain();
    const request = await ready;
    if (request) void recorder.add({ list: "steps", record: { ...step }, request, extra: true });
  }, SLOW_CALL_MS);
  recorder.open.add(call);
  recorder.hold(call.done.then(() => delivered));

  return async (inner) => {
    let response: Response | undefined;
    try {
      response = await inner(input, init);
      const { status, headers } = response;
      head = {
        status,
        content_type: headers.get("content-type"),
        request_id: headers.get("x-request-id") ?? headers.get("request-id"),
      };
      call.at = Date.now();
      tap = tapResponse(
        response,
        (chunk) => {
          const before = received;
          if (size + chunk.length > before.length) (received = new Uint8Array((size + chunk.length) * 2)).set(before);
          received.set(chunk, size);
          size += chunk.length;
          call.at = Date.now();
        },
        end,
      );
      // Only a stream is read at the caller's pace, so that the caller can stop it.
      if (hurried || !response.ok || !head.content_type?.includes("stream")) call.drain();
      return tap[0];
    } catch (error) {
      if (!response) {
        end("failed", error);
        throw error;
      }
      head = { ...head, response_omitted: OPAQUE };
      end("complete");
      return response;
    }
  };
}
