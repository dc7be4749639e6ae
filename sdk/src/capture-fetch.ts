import type { Bytes } from "./bytes.ts";
import { describeError } from "./json.ts";
import { publicUrl } from "./model-call.ts";
import type { OpenCall, Recorder } from "./recorder.ts";
import { requestBody, type RequestBody } from "./request-body.ts";
import { type Tap, tapResponse } from "./response-tap.ts";
import type { StepRecord } from "./wire.ts";

type Input = Parameters<typeof fetch>[0];

/** A call that takes longer than this has its request sent ahead, in case the host dies before the response ends. */
const SLOW_CALL_MS = 1000;

/** Copies the body without using it up. Returns the `init` to send, which differs only if the body is a stream. */
function copyBody(input: Input, init?: RequestInit): [RequestBody | Promise<RequestBody>, RequestInit | undefined] {
  let body = init?.body;
  if (typeof body === "string") return [requestBody(body), init];
  if (body instanceof ReadableStream) {
    const [sent, copy] = body.tee();
    [init, body] = [{ ...init, body: sent }, copy];
  } else if (body && Symbol.asyncIterator in body) {
    throw new Error("the request body can be read only once");
  }
  const copy = !body && input instanceof Request ? input.clone() : new Response(body);
  return [copy.arrayBuffer().then((buffer) => requestBody(new Uint8Array(buffer))), init];
}

interface Capture {
  init: RequestInit | undefined;
  responded(response: Response): Response;
  failed(error: unknown): void;
}

function begin(recorder: Recorder, labels: Partial<StepRecord>, url: URL, input: Input, given?: RequestInit): Capture {
  const { outbox, open } = recorder;
  const [step_id, stamp] = recorder.stamp();
  const [body, init] = copyBody(input, given);
  const signal = init?.signal ?? (input as Request).signal;
  const step: StepRecord = { ...stamp, step_id, ...labels, url: publicUrl(url) };
  const ready = Promise.resolve(body).catch((error) => outbox.lose(describeError(error)));
  let head: Partial<StepRecord> | undefined;
  let tap: Tap | undefined;
  let hurried = false;
  let finish!: (end: [Partial<StepRecord>, Bytes?]) => void;

  const ended = new Promise<Parameters<typeof finish>[0]>((resolve) => (finish = resolve));
  let delivered: Promise<void> | undefined;
  const call: OpenCall = {
    activeAt: Date.now(),
    hurry() {
      hurried = true;
      tap?.drain();
    },
    queued: Promise.all([ready, ended]).then(([request, [end, response]]) => {
      clearTimeout(timer);
      open.delete(call);
      const record = { ...step, ...head, ...end, ended_at: Math.max(stamp.started_at, Date.now()) };
      const weight = 500 + (response?.length ?? 0);
      if (request) delivered = outbox.add({ list: "steps", record, request, response, weight });
    }),
  };
  const timer = setTimeout(() => {
    call.hurry();
    void ready.then(
      (request) => request && outbox.add({ list: "steps", record: step, request, weight: 500, extra: true }),
    );
  }, SLOW_CALL_MS);
  open.add(call);
  recorder.hold(call.queued.then(() => delivered));

  const failure = (error: unknown): Partial<StepRecord> => ({
    outcome: signal?.aborted ? "aborted" : "failed",
    // Some errors quote the URL, credentials and all.
    error: describeError(error).replaceAll(/https?:\/\/\S+/g, step.url!),
  });

  return {
    init,
    failed: (error) => finish([failure(error)]),
    responded(response) {
      try {
        const { status, headers } = response;
        const type = headers.get("content-type") ?? undefined;
        const id = headers.get("x-request-id") ?? headers.get("request-id") ?? undefined;
        head = { status, content_type: type, request_id: id };
        call.activeAt = Date.now();
        if (!response.body) {
          finish([{ outcome: "complete" }, new Uint8Array()]);
          return response;
        }
        tap = tapResponse(
          response,
          () => (call.activeAt = Date.now()),
          (bytes, outcome, error) => finish([outcome === "failed" ? failure(error) : { outcome }, bytes]),
        );
        // Only a stream is read at the caller's pace, so that the caller can stop it.
        if (hurried || !response.ok || !type?.includes("stream")) tap.drain();
        return tap.response;
      } catch (error) {
        finish([{ response_omitted: { reason: `the body could not be read: ${describeError(error)}` } }]);
        return response;
      }
    },
  };
}

/** A `fetch` that behaves as `inner` does, and records the calls that `isModelCall` picks. */
export function captureFetch(
  recorder: Recorder,
  labels: () => Partial<StepRecord>,
  isModelCall: (url: URL, body: unknown) => boolean,
  inner: typeof fetch,
): typeof fetch {
  return async (input, init) => {
    const capture = recorder.guard(() => {
      if ((init?.method ?? (input as Request).method)?.toUpperCase() !== "POST") return undefined;
      const url = new URL((input as Request).url ?? input, "http://localhost");
      return isModelCall(url, init?.body) ? begin(recorder, labels(), url, input, init) : undefined;
    });
    if (!capture) return inner(input, init);
    try {
      return capture.responded(await inner(input, capture.init));
    } catch (error) {
      capture.failed(error);
      throw error;
    }
  };
}
