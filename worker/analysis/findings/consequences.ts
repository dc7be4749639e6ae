// Ties what one step shows to the fault that brought it about, so that one cause is one finding.
import { isConversation } from "../context/context.ts";
import { isAssistant } from "../context/turns.ts";
import { type Cause, traitsOf } from "./catalogue.ts";
import { causeKey, type Observation } from "./observation.ts";
import { graver } from "./severity.ts";
import type { StepFacts } from "./step-facts.ts";

const REWRITES_HISTORY: Cause[] = [
  "foreign_history",
  "history_reset",
  "summariser_lacked_task",
  "summary_lost_task",
  "lost_task",
  "out_of_order",
  "inserted_turns",
  "lost_history",
  "compacted",
  "cut_later",
  "doubled_turn",
];
const LOSES_RESULT: Cause[] = ["altered", "cut_on_entry"];
const DEBRIS_FOR_CONTENT: Cause[] = ["stringified_value", "masked_error", "file_as_text", "wrong_encoding"];
const ORPHANS: Cause[] = ["unanswered_call", "unasked_result"];

const isBrokenRule = ({ cause }: Observation): boolean => traitsOf(cause).type === "invalid_request";

/** For a reason that the provider gave for a refusal: the causes that describe the same fault, and know more about it. */
function fullerCauses({ cause, subject, evidence }: Observation): Cause[] {
  if (cause === "invalid_signature") return ["lost_reasoning"];
  if (subject === "result_not_after_call" || subject === "call_not_before_result") return ORPHANS;
  if (cause !== "refused_field") return [];
  const words = evidence.after ?? "";
  if (/reasoning|thinking|thought/i.test(words)) return ["lost_reasoning"];
  return /tool|function/i.test(words) ? ORPHANS : [];
}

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
      return atSamePlace("cut_later") ?? atSamePlace("altered_reply") ?? first(REWRITES_HISTORY);
    case "loop":
      return first(["still_forced", "emptied_schema"]);
    case "system_stamped":
    case "system_changed":
      return atSamePlace("cut_later") ?? first(["lost_instructions", "doubled_instructions", "compacted"]);
    case "altered":
    case "altered_reply":
    case "cut_on_entry":
      return DEBRIS_FOR_CONTENT.map(atSamePlace).find(Boolean);
    case "stringified_value":
      return effect.subject === "system" ? first(["lost_instructions"]) : undefined;
    case "lost_picture":
      return atSamePlace("part_not_sent");
    case "rejected":
      return (
        all.find(isBrokenRule) ?? (facts.summary.status === 400 ? first(["lost_reasoning", ...ORPHANS]) : undefined)
      );
    case "provider_fault":
      return all.find(isBrokenRule);
    case "invalid_order":
      return first(["out_of_order"]);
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

export function attachCauses(all: Observation[], facts: StepFacts): Observation[] {
  const causes = new Set(all.map(({ cause }) => cause));
  const observations = all.filter((each) => !fullerCauses(each).some((cause) => causes.has(cause)));
  const rootOf = (effect: Observation): Observation => {
    const cause = causeOf(effect, observations, facts);
    return cause ? rootOf(cause) : effect;
  };
  return observations.map((each) => {
    const root = rootOf(each);
    if (root !== each) return { ...each, causedBy: causeKey(root) };
    // Debris that stands in place of a tool's result is as grave as the loss of that result.
    const losses = observations.filter((other) => LOSES_RESULT.includes(other.cause) && rootOf(other) === each);
    return { ...each, severity: losses.map(({ severity }) => severity).reduce(graver, each.severity) };
  });
}
