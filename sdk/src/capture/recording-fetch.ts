import { looksLikeModelCall, publicUrl } from "../core/model-call.ts";
import type { StepRecord } from "../core/wire.ts";
import type { RecordingFetch } from "../foreign-types.ts";
import type { TraceOptions } from "../types.ts";
import { beginFetchCall } from "./fetch-call.ts";
import type { Recorder } from "./recorder.ts";

/** A `fetch` that behaves as `inner` does, and records the calls that go to a model. */
export function recordingFetch(
  recorder: Recorder,
  currentLabels: () => Partial<StepRecord>,
  options: TraceOptions,
  inner: RecordingFetch,
): RecordingFetch {
  const recording: RecordingFetch = (input, init) => {
    const sendAndRecord = recorder.tryCapture(() => {
      // A global `fetch` that wraps this one has led a call back here, and that call is being recorded already.
      if (inner.isCalling) return undefined;
      if (!/^post$/i.test(init?.method ?? (input as Request).method)) return undefined;
      // In a browser the URL can be relative.
      const url = new URL((input as Request).url ?? input, "http://localhost");
      const byDefault = looksLikeModelCall(url, init?.body);
      if (!(options.isModelCall?.(url, byDefault) ?? byDefault)) return undefined;
      return beginFetchCall(recorder, { ...currentLabels(), url: publicUrl(url) }, input, init);
    });
    return sendAndRecord ? sendAndRecord(inner) : inner(input, init);
  };
  recording.ctxtrail = inner;
  return recording;
}
