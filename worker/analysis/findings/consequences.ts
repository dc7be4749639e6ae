// Ties what one step shows to the fault that brought it about, so that one cause is one finding.
import { isConversation } from "../context/context.ts";
import { isAssistant } from "../context/turns.ts";
import type { Cause } from "./catalogue.ts";
import { causeKey, type Observation } from "./observation.ts";
import type { StepFacts } from "./step-facts.ts";

const REWRITES_HISTORY: Cause[] = [
  "foreign_history",
  "history_reset",
  "summariser_lacked_task",
  "summary_lost_task",
  "lost_task",
  "out_of_order",
  "lost_history",
  "compacted",
  "cut_later",
  "doubled_turn",
];
const ORPHANS: Cause[] = ["unanswered_call", "unasked_result"];

/** Whether the step lost only calls, or only results, and kept the other halves. */
function lostHalves({ account }: StepFacts): boolean {
  const lost = account.lost.filter(isConversation);
  return lost.every(({ role }) => role === "tool") || lost.every(isAssistant);
}

/** The observation among `all` that `effect` follows from. */
function causeOf(effect: Observation, all: Observation[], facts: StepFacts): Observation | undefined {
  const first = (causes: Cause[]): Observation | undefined =>
    causes.map((cause) => all.find((each) => each.cause === cause)).find(Boolean);
  const atSamePlace = (cause: Cause): Observation | undefined =>
    all.find((each) => each.cause === cause && each.evidence.path === effect.evidence.path);

  switch (effect.cause) {
    case "history_changed":
      return atSamePlace("cut_later") ?? first(REWRITES_HISTORY);
    case "system_changed":
      return atSamePlace("cut_later") ?? first(["lost_instructions", "doubled_instructions", "compacted"]);
    case "rejected":
      return facts.summary.status === 400 ? first(["lost_reasoning", ...ORPHANS]) : undefined;
    case "unanswered_call":
    case "unasked_result":
      return first(["out_of_order"]) ?? atSamePlace("doubled_turn");
    case "lost_history":
    case "lost_task": {
      const orphan = first(ORPHANS);
      if (orphan && lostHalves(facts)) return orphan;
      return effect.evidence.messages === 1 ? atSamePlace("evicted") : undefined;
    }
    default:
      return undefined;
  }
}

export function attachCauses(observations: Observation[], facts: StepFacts): Observation[] {
  const rootOf = (effect: Observation): Observation => {
    const cause = causeOf(effect, observations, facts);
    return cause ? rootOf(cause) : effect;
  };
  return observations.map((each) => {
    const root = rootOf(each);
    return root === each ? each : { ...each, causedBy: causeKey(root) };
  });
}
