// Ties what one step shows to the fault that brought it about, so that one cause is one finding.
import { isConversation } from "../context/context.ts";
import type { StepFacts } from "./step-facts.ts";
import { causeKey, type Observation } from "./observation.ts";

/** Whether the step lost only calls, or only results, and kept the other halves. */
function lostHalves({ parent }: StepFacts): boolean {
  const lost = parent?.alignment.removed.map((at) => parent.context.blocks[at]!).filter(isConversation) ?? [];
  return ["tool", "assistant"].some((role) => lost.every((block) => block.role === role));
}

function causeOf(effect: Observation, all: Observation[], facts: StepFacts): Observation | undefined {
  const find = (...causes: Observation["cause"][]): Observation | undefined =>
    all.find((each) => causes.includes(each.cause));
  const atPath = all.find((each) => each.cause === "cut_later" && each.evidence.path === effect.evidence.path);
  const orphan = find("unanswered_call", "unasked_result");
  switch (effect.cause) {
    case "history_changed":
      return atPath ?? find("lost_history", "compacted", "cut_later");
    case "system_changed":
      return atPath ?? find("lost_instructions");
    case "rejected":
      return facts.summary.status === 400 ? orphan : undefined;
    case "lost_history":
      if (orphan && lostHalves(facts)) return orphan;
      return effect.evidence.messages === 1
        ? all.find((each) => each.cause === "evicted" && each.evidence.path === effect.evidence.path)
        : undefined;
    default:
      return undefined;
  }
}

export const attachCauses = (observations: Observation[], facts: StepFacts): Observation[] =>
  observations.map((each) => {
    const cause = causeOf(each, observations, facts);
    const root = cause && (causeOf(cause, observations, facts) ?? cause);
    return root ? { ...each, causedBy: causeKey(root) } : each;
  });
