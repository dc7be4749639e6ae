// One call of the model that the program ran more than once.
import { asText } from "../../../formats/json.ts";
import type { ToolRecord } from "../../tools/tool-join.ts";
import type { Observation } from "../observation.ts";
import type { Detector } from "../step-facts.ts";

/** Two layers that both record one run overlap in time. */
const ranAfter = (later: ToolRecord, earlier: ToolRecord): boolean =>
  (later.startedAt ?? -Infinity) > (earlier.endedAt ?? Infinity);

/** A tool that pauses to ask a person returns nothing, and is run again for its result once they have answered. */
function withoutPauses(runs: ToolRecord[]): ToolRecord[] {
  const withResult = runs.filter(({ result }) => result?.text !== "null");
  return withResult.length > 0 ? withResult : runs;
}

export const doubleRuns: Detector = ({ parent, records, history, afterGap }) => {
  // With a step in between, another reply may have used the same id.
  if (!parent || afterGap || parent.index !== history.summaries.length - 1) return [];
  const { callIds = [], called = [] } = parent.summary;
  // A run that failed is rightly tried again.
  const runs = records.filter(
    ({ timing, error, result }) => timing === "due" && error === undefined && !result?.isError,
  );
  const byCall = Map.groupBy(runs, ({ callId, name, args }) => JSON.stringify([callId, name, asText(args)]));
  return [...byCall.values()].map(withoutPauses).flatMap(([first, ...later]): Observation[] => {
    const again = first && later.find((record) => ranAfter(record, first));
    const wasCalledOnce = callIds.filter((id) => id === again?.callId).length === 1;
    if (!again || !wasCalledOnce || !called.includes(again.name)) return [];
    return [
      {
        cause: "run_twice",
        severity: "medium",
        detail: `Step ${parent.index} made a call once, and the tool ran ${later.length + 1} times for it without an error.`,
        byteDelta: 0,
        evidence: { tool: again.name, tool_call: again.id },
      },
    ];
  });
};
