// History that is out of order, that has turns from elsewhere inside it, or that lost a turn to a race.
import { unproducedTurns } from "../../account/account.ts";
import { isConversation } from "../../context/context.ts";
import { isAssistant, isTelling, isUserText } from "../../context/turns.ts";
import { isAcknowledgement } from "../../harm/task.ts";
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

/**
 * A question and an answer that no stored step produced, between turns that the parent had side by side. Calls that were
 * not captured would have added theirs at the end, and examples go before the history or after it.
 */
export const insertedTurns: Detector = ({ context, parent, account, history }) => {
  if (!context || !parent || !account.reply || !extendsRequest(parent) || account.lost.some(isConversation)) return [];
  const { blocks } = context;
  const isCarried = (index: number): boolean => account.origins[index] === "carried";
  const firstAnswer = blocks.findIndex((block, index) => isCarried(index) && history.wasReply(block));
  const lastAnswer = account.reply.turn[0] ?? -1;
  if (firstAnswer < 0) return [];

  const isInserted = (index: number): boolean => {
    const answer = blocks[index];
    const isAsked = account.origins[index - 1] === "new" && isUserText(blocks[index - 1]);
    const isAnswer = answer?.kind === "text" && isTelling(answer) && !isAcknowledgement(answer);
    return index > firstAnswer && index < lastAnswer && isAsked && isAnswer;
  };
  const starts = unproducedTurns(account, blocks).map(([start = -1]) => start);
  const stranger = blocks[starts.find(isInserted) ?? -1];
  if (!stranger) return [];
  return [
    {
      cause: "inserted_turns",
      severity: "medium",
      detail: `An exchange that no call of this trace produced stands in the middle of the history of step ${parent.index}.`,
      byteDelta: stranger.bytes,
      evidence: { path: stranger.path, compared_with_step: parent.index, after: snippetOf(stranger) },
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
