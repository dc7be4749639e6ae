// Records a model call that was made without `fetch`, from what its maker reports of it.
import { isText } from "../core/bytes.ts";
import { asText, describeError, isOpaque, OMITTED_AS_OPAQUE } from "../core/json.ts";
import { publicUrl } from "../core/model-call.ts";
import type { Fidelity, Outcome, StepRecord } from "../core/wire.ts";
import type { RecordedCall } from "../types.ts";
import type { Recorder } from "./recorder.ts";

/** Records the step. An `outcome` of null means that the call is still going, and sends its request ahead. */
export type ReportCall = (call: RecordedCall, outcome?: Outcome | null) => void;

/**
 * Gives a step its place in the trace. Only the SDK's own wrapper passes `fidelity`. It calls this as the model call
 * begins, so the step's times are known without a `startedAt`.
 */
export function beginReportedCall(recorder: Recorder, labels: Partial<StepRecord>, fidelity?: Fidelity): ReportCall {
  const step = { ...labels, ...recorder.stampRecord("step_id") };

  return ({ request, response, url, status, error, startedAt }, outcome) =>
    recorder.tryCapture(() => {
      const isResponseOpaque = isOpaque(response);
      const isTimed = startedAt || fidelity;
      const wireFields: Partial<StepRecord> = {
        ...step,
        ...(isTimed && { started_at: Number(startedAt ?? step.started_at), ended_at: Date.now() }),
        url: url && publicUrl(new URL(url)),
        status,
        fidelity: isText(request) ? fidelity : "reserialized",
        outcome,
        ...(error != null && { outcome: outcome ?? "failed", error: describeError(error) }),
        ...(isResponseOpaque && { response_omitted: OMITTED_AS_OPAQUE }),
      };
      const delivery = recorder.deliverEntry({
        listName: "steps",
        wireFields,
        request: asText(request),
        response: isResponseOpaque ? "" : asText(response ?? ""),
        isAuxiliary: outcome === null,
      });
      recorder.keepHostAlive(delivery);
    });
}
