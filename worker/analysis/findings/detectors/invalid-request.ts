// Why the provider refused a request as invalid. One that it accepted broke no rule of that host, and is not looked at.
import { type BrokenRule, RULES, type RuleSubject } from "../../../formats/rules/catalogue.ts";
import type { Refusal } from "../../../formats/rules/refusal.ts";
import { clip } from "../../../text.ts";
import { type Context, type ContextBlock, heldHistoryOf } from "../../context/context.ts";
import { extendsHeldHistory } from "../../lineage/relation.ts";
import { hasFailed } from "../../summary/step-state.ts";
import { shortName } from "../../text/short-name.ts";
import type { Cause } from "../catalogue.ts";
import { SNIPPET_LENGTH } from "../evidence.ts";
import type { Observation } from "../observation.ts";
import type { Detector, StepFacts } from "../step-facts.ts";

const CAUSES: Record<RuleSubject, Cause> = {
  role: "invalid_role",
  order: "invalid_order",
  content: "invalid_content",
  signature: "invalid_signature",
  tool: "invalid_tool",
  reference: "invalid_reference",
  setting: "invalid_setting",
};

type Reason = Pick<Observation, "cause" | "subject" | "detail" | "evidence">;

const blockAt = (path: string, context: Context | undefined): ContextBlock | undefined =>
  context?.blocks.find((block) => `${path}.`.startsWith(`${block.path}.`));

function brokenRule({ rule, path }: BrokenRule, verdict: string, { sent }: StepFacts): Reason {
  const { subject, fault } = RULES[rule];
  const tool = shortName(blockAt(path, sent)?.name);
  return { cause: CAUSES[subject], subject: rule, detail: `${fault} ${verdict}`, evidence: { path, tool } };
}

/** Whether the provider has accepted a request with this very block. */
function wasAccepted({ path }: BrokenRule, { sent, parent }: StepFacts): boolean {
  const block = blockAt(path, sent);
  return block !== undefined && parent?.summary.state === "ok" && blockAt(path, parent.context)?.key === block.key;
}

/** The provider holds nothing of a call that failed, though its stream may have begun with an id. */
function namesFailedCall({ context, parent }: StepFacts, words: string): Reason[] {
  if (!context || !parent || !extendsHeldHistory(parent) || !hasFailed(parent.summary)) return [];
  if (heldHistoryOf(context)?.kind === "conversation" || !/previous|thread/i.test(words)) return [];
  const detail = `The request goes on from the response of step ${parent.index}, which failed. The provider refused it for that.`;
  return [
    { cause: "invalid_reference", subject: "failed_call", detail, evidence: { compared_with_step: parent.index } },
  ];
}

function reasonsFor({ confirmed, suspected, namedField }: Refusal, words: string, facts: StepFacts): Reason[] {
  const certain = [
    ...confirmed.map((each) => brokenRule(each, "The provider refused the request for that.", facts)),
    ...namesFailedCall(facts, words),
  ];
  if (certain.length > 0) return certain;
  if (namedField !== undefined) {
    const detail = `The provider refused the request for its field ${namedField}.`;
    return [
      { cause: "refused_field", subject: namedField.replaceAll(/\d+/g, ""), detail, evidence: { path: namedField } },
    ];
  }
  return suspected
    .filter((each) => !wasAccepted(each, facts))
    .map((each) =>
      brokenRule(each, "The provider gave no reason for refusing the request, and this is a likely one.", facts),
    );
}

export const invalidRequest: Detector = (facts) => {
  const { refusal, context, summary, reply, ending } = facts;
  if (!refusal || !context) return [];
  const words = reply?.error?.upstream ?? reply?.error?.message ?? ending?.error ?? "";
  return reasonsFor(refusal, words, facts).map((reason) => ({
    ...reason,
    severity: "high",
    byteDelta: 0,
    evidence: { ...reason.evidence, after: clip(words, 2 * SNIPPET_LENGTH) },
    retryKey: summary.lastKey,
  }));
};
