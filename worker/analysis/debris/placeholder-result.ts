// What a program puts in for a result that it has lost, so that the provider does not refuse the request.
import type { Arrival } from "../account/arrivals.ts";
import type { Debris } from "./debris.ts";

const STAND_IN =
  /^\W{0,2}(?:\[\w{1,20}\] )?(?:no result provided|missing tool (?:result|response|output)|tool (?:result|response|output) (?:is |was )?(?:missing|lost|unavailable|not available))\b[^\n]{0,160}$/i;

export function placeholderResult({ block, isNewest, join }: Arrival): Debris | undefined {
  // An old result may have been cleared on purpose. With a record, the comparison says what was lost.
  if (block.kind !== "tool_result" || !isNewest || join || !STAND_IN.test(block.text)) return undefined;
  const predicate = "is a stand-in for a result that the program does not have";
  return { cause: "placeholder_result", severity: "medium", predicate, at: 0 };
}
