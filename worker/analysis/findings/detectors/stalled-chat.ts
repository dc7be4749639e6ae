// A chat that does not move on: the user's new message is not where the model looks for it, or the history has stopped
// growing.
import { isConversation } from "../../context/context.ts";
import { isAssistant, isBlankText, isUserText, newestInput } from "../../context/turns.ts";
import { advancesConversation } from "../../lineage/relation.ts";
import { speaksOfChat } from "../../lineage/same-job.ts";
import type { StepSummary } from "../../summary/step-summary.ts";
import { related } from "../../text/similarity.ts";
import { type Detector, replayOf } from "../step-facts.ts";
import { snippetOf } from "./describe-loss.ts";

/** The reasons with which a model ends its turn of its own accord. After any other, it is rightly asked to go on. */
const FINISHED = /^(stop|end_turn|completed?)$/i;

/** The model has answered, and is called again with nothing after that answer. */
export const unaskedCall: Detector = (facts) => {
  const replay = replayOf(facts);
  if (!replay) return [];
  const { context, parent, account, replayed, summary, refusal } = replay;
  const { blocks } = context;
  const before = parent.summary;
  const isSameCaller =
    before.setupKey === summary.setupKey && before.agent === summary.agent && before.model === summary.model;
  const hasAnswered = !before.called && FINISHED.test(before.stopReason ?? "");
  const lastTurn = blocks.findLastIndex(isAssistant);
  const endsInReply = replayed.turn.includes(lastTurn) && before.replyKeys?.includes(blocks[lastTurn]!.key);
  if (!isSameCaller || !hasAnswered || !endsInReply || !newestInput(blocks).every(isBlankText)) return [];

  const question = blocks.findLast(
    (block, index) => account.origins[index] === "new" && isUserText(block) && !isBlankText(block),
  );
  const lastCarried = blocks.findLastIndex(
    (block, index) => account.origins[index] === "carried" && isConversation(block),
  );
  if (question && blocks.indexOf(question) < lastCarried) {
    return [
      {
        cause: "out_of_order",
        severity: "high",
        detail: "The history is out of order: the user's new message stands before an earlier answer.",
        byteDelta: 0,
        evidence: { path: question.path, compared_with_step: parent.index, after: snippetOf(question) },
      },
    ];
  }
  // An agent that works alone may be called again with no input. A refusal names its own rule.
  // A question that arrives only together with its answer shows a chat whose requests are one message behind.
  const hasBlankMessage = newestInput(blocks).length > 0;
  if (!(before.carriesHistory || question || hasBlankMessage) || refusal) return [];
  return [
    {
      cause: "message_not_sent",
      severity: "medium",
      detail: `The request has nothing after the answer of step ${parent.index}, so the model is called with no new message from the user.`,
      byteDelta: 0,
      evidence: { path: blocks.at(-1)?.path, compared_with_step: parent.index },
    },
  ];
};

/** How many steps after the parent are looked at. */
const MAX_LATER_STEPS = 32;
/** One exchange that is left behind is also what an edited message leaves. */
const FEWEST_LEFT_BEHIND = 2;

/** One new question after another is sent with the same old history, and none of those exchanges joins it. */
export const frozenHistory: Detector = ({ parent, summary, history, afterGap, keepsHistory }) => {
  const { userText } = summary;
  if (!parent || afterGap || !advancesConversation(parent) || userText === undefined) return [];
  // Separate questions may well be put to one first exchange, such as the reading of a document.
  if (!parent.summary.carriesHistory && !keepsHistory) return [];
  if (history.summaries.length - parent.index > MAX_LATER_STEPS || speaksOfChat(userText)) return [];

  const isLeftBehind = (step: StepSummary, index: number): boolean => {
    const isNextTurn = step.parent === parent.index && advancesConversation(step) && step.setupKey === summary.setupKey;
    const hadEnded = step.state === "ok" && (step.endedAt ?? step.at) <= summary.at;
    const isOtherQuestion =
      step.userText !== undefined && !related(step.userText, userText) && !speaksOfChat(step.userText);
    return isNextTurn && hadEnded && isOtherQuestion && step.model === summary.model && !history.isContinued(index);
  };
  const later = history.summaries
    .slice(parent.index + 1)
    .map((step, offset) => ({ step, index: parent.index + 1 + offset }));
  const leftBehind = later.filter(({ step, index }) => isLeftBehind(step, index));
  const [first, second] = leftBehind;
  if (!first || !second || new Set(leftBehind.map(({ step }) => step.lastKey)).size < FEWEST_LEFT_BEHIND) return [];
  return [
    {
      cause: "history_frozen",
      severity: "medium",
      detail: `The history still ends at step ${parent.index}: the request lacks ${leftBehind.length} later exchanges, the first of them at step ${first.index}.`,
      byteDelta: 0,
      evidence: { compared_with_step: first.index, before: first.step.userText },
      beganAt: second.index,
      // A conversation that goes on from here was not stuck, and the other steps were side calls.
      unlessContinued: history.summaries.length,
    },
  ];
};
