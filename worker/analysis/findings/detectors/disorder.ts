// History that is out of order, or that lost a turn to a race.
import { isAssistant } from "../../context/turns.ts";
import { extendsRequest } from "../../lineage/relation.ts";
import type { StepSummary } from "../../summary/step-summary.ts";
import type { Observation } from "../observation.ts";
import type { Detector } from "../step-facts.ts";
import { snippetOf } from "./describe-loss.ts";

export const outOfOrder: Detector = ({ parent, account: { inversion } }) => {
  if (!parent || !inversion) return [];
  const { early, late } = inversion;
  const what = isAssistant(late) ? "an earlier answer" : "the message that it answers";
  return [
    {
      cause: "out_of_order",
      severity: "high",
      detail: `The history is out of order: ${isAssistant(early) ? "an answer" : "a question"} stands before ${what}.`,
      byteDelta: 0,
      evidence: {
        path: early.path,
        compared_with_step: parent.index,
        before: snippetOf(late),
        after: snippetOf(early),
      },
    },
  ];
};

/** How many steps on either side of the parent are looked at. */
const NEIGHBOURS = 8;

/** Whether two steps each answered a user's message from the same stored history, at the same time. */
function areRivals(a: StepSummary, b: StepSummary): boolean {
  const overlap = a.at < (b.endedAt ?? b.at) && b.at < (a.endedAt ?? a.at);
  const isSameCaller = a.agent === b.agent && a.model === b.model && a.setupKey === b.setupKey;
  const haveQuestions = a.userText !== undefined && b.userText !== undefined && a.lastKey !== b.lastKey;
  return overlap && isSameCaller && haveQuestions && a.parent === b.parent && extendsRequest(a) && extendsRequest(b);
}

/** Two messages were handled at once, and the later save of the history overwrote the earlier. */
export const overwrittenTurn: Detector = ({ context, parent, history, afterGap }) => {
  if (!context || !parent || afterGap || !extendsRequest(parent) || history.isContinued(parent.index)) return [];
  const first = Math.max(0, parent.index - NEIGHBOURS);
  return history.summaries.slice(first, parent.index + NEIGHBOURS + 1).flatMap((rival, offset): Observation[] => {
    const index = first + offset;
    if (rival.state !== "ok" || history.isContinued(index) || !areRivals(rival, parent.summary)) return [];
    // A program that asks several things of one history, and gathers the answers, has lost none of them.
    const previews = [rival.userText, rival.replyText].flatMap((text) => text?.slice(0, -1) || []);
    if (context.blocks.some((block) => previews.some((preview) => block.text.includes(preview)))) return [];
    return [
      {
        cause: "overwritten_turn",
        severity: "high",
        detail: `Steps ${index} and ${parent.index} each answered a message at the same time, from the same history. The exchange of step ${index} is not in the request.`,
        byteDelta: 0,
        evidence: { compared_with_step: index, before: rival.userText },
        unlessContinued: index,
      },
    ];
  });
};
