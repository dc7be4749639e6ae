// Some agents hand a tool's result to the model as an ordinary message. If no run of the tool is recorded, only the
// conversation shows that there was a result, and so that there is something which could not be compared.
import type { Arrival } from "../account/arrivals.ts";
import { isUserText } from "../context/turns.ts";
import { opensAsResult } from "../context/program-text.ts";

/** Openings such as `Observation:`, `Tool result for search:`, `[function output]` and `<tool_response>`. */
const LABELLED_AS_RESULT =
  /^\s{0,8}(observation:|[[<]?(tool|function)[ _-](result|response|output)s?\b[^\n.?!]{0,60}[:>\]])/i;

/** Whether a new message seems to hold a result that no record was joined to. `followsCalls` is of the parent's reply. */
export function hasUnjoinedResultMessage(arrivals: Arrival[], followsCalls: boolean): boolean {
  // A message beside a result that is accounted for is the program's remark on it, or the user's.
  if (arrivals.some(({ block, join }) => join !== undefined || block.kind === "tool_result")) return false;
  return arrivals.some(({ block, isNewest, askedBy }) => {
    if (!isNewest || !isUserText(block)) return false;
    const wasAskedFor = followsCalls || askedBy !== undefined;
    return LABELLED_AS_RESULT.test(block.text) || (wasAskedFor && opensAsResult(block.text));
  });
}
