// Content that the parent step had whole, and this step has in part.
import { formatNumber } from "../../../numbers.ts";
import type { ShortenedBlock } from "../../account/losses.ts";
import { type ContextBlock, isInstruction } from "../../context/context.ts";
import { contrast } from "../evidence.ts";
import type { Observation } from "../observation.ts";
import { type Severity, severityOfLoss } from "../severity.ts";
import type { Detector, StepFacts } from "../step-facts.ts";
import { AS_SINGLE_USE } from "./describe-loss.ts";
import { HOW_CUT } from "./tool-results.ts";

function nameOf(block: ContextBlock): string {
  if (block.kind === "tool_result") return "A tool result";
  return isInstruction(block) ? "The system prompt" : "A message";
}

/** The model has read an old result or turn whole, and has acted on it. Its task and instructions it needs every time. */
function severityOfCut({ was, lostShare }: ShortenedBlock, { lostTask, history, summary }: StepFacts): Severity {
  if (was.key === lostTask?.key) return "high";
  if (isInstruction(was)) return severityOfLoss(lostShare);
  return was.key === history.taskOf(summary)?.key ? "medium" : "low";
}

export const laterCuts: Detector = (facts) => {
  const { parent, account } = facts;
  if (!parent) return [];
  return account.shortened.map((shortened): Observation => {
    const { was, now, cut, lostShare } = shortened;
    const name = nameOf(was);
    return {
      cause: "cut_later",
      subject: name,
      severity: severityOfCut(shortened, facts),
      detail: `${name} that step ${parent.index} had whole was shortened: ${HOW_CUT[cut.strategy]}. It went from ${formatNumber(was.bytes)} bytes to ${formatNumber(now.bytes)}.`,
      byteDelta: now.bytes - was.bytes,
      evidence: {
        path: now.path,
        compared_with_step: parent.index,
        tool: was.name,
        strategy: cut.strategy,
        bytes_before: was.bytes,
        bytes_after: now.bytes,
        tokens: Math.round((was.tokens ?? 0) * lostShare),
        ...contrast(was.text, now.text),
      },
      ...(shortened.isSingleUse && AS_SINGLE_USE),
    };
  });
};
