// Records a call that was made without `fetch`.
import { isText } from "./core/bytes.ts";
import { asText, describeError, isOpaque, OPAQUE } from "./core/json.ts";
import { publicUrl } from "./core/model-call.ts";
import type { Recorder } from "./recorder.ts";
import type { RecordedCall } from "./types.ts";
import type { Fidelity, Outcome, StepRecord } from "./core/wire.ts";

/** Starts a step, and gives the function that records it. An `outcome` of null sends the request ahead. */
export type BeginCall = () => (call: RecordedCall, outcome?: Outcome | null) => void;

/** With `fidelity` it is our own wrapper that calls, when the call begins, so the step's times are known. */
export function beginCall(recorder: Recorder, labels: Partial<StepRecord>, fidelity?: Fidelity): ReturnType<BeginCall> {
  const step = { ...labels, ...recorder.stamp("step_id") };
  return ({ request, response, url, status, error, startedAt }, outcome) =>
    recorder.guard(() => {
      const isUnread = isOpaque(response);
      const record: Partial<StepRecord> = {
        ...step,
        ...((startedAt || fidelity) && { started_at: +(startedAt ?? step.started_at), ended_at: Date.now() }),
        url: url && publicUrl(new URL(url)),
        status,
        fidelity: isText(request) ? fidelity : "reserialized",
        outcome,
        ...(error != null && { outcome: outcome ?? "failed", error: describeError(error) }),
        ...(isUnread && { response_omitted: OPAQUE }),
      };
      recorder.hold(
        recorder.add({
          list: "steps",
          record,
          request: asText(request),
          response: isUnread ? "" : asText(response ?? ""),
          extra: outcome === null,
        }),
      );
    });
}
