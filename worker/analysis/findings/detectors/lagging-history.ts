// A history that is read before the last exchange has been saved, so that each exchange reaches the model a turn late.
import { isTelling } from "../../context/turns.ts";
import type { StepSummary } from "../../summary/step-summary.ts";
import type { Detector } from "../step-facts.ts";

/** How many steps after the last answer in the request are looked at. */
const MAX_LATER_STEPS = 32;

/**
 * Take three exchanges in a row. The second was asked without the first, the third with the first and without the second,
 * and this request has the first two and lacks the third. An edited message also leaves an exchange behind, and so do two
 * chats in one trace, but there it never turns up later.
 */
export const laggingHistory: Detector = ({ context, summary, history, afterGap }) => {
  const { summaries } = history;
  const secondAt = summary.lastSpeaker;
  if (!context || afterGap || secondAt === undefined || summaries.length - secondAt > MAX_LATER_STEPS) return [];

  const isExchange = (step: StepSummary | undefined): step is StepSummary =>
    step?.userText !== undefined &&
    step.state === "ok" &&
    step.agent === summary.agent &&
    step.model === summary.model &&
    step.setupKey === summary.setupKey;
  const thirdAt = summaries.findLastIndex((step, index) => index <= secondAt || isExchange(step));
  const third = summaries[thirdAt];
  const second = summaries[secondAt];
  const firstAt = third?.lastSpeaker ?? Infinity;
  const first = summaries[firstAt];
  if (thirdAt === secondAt || firstAt >= secondAt || (second?.lastSpeaker ?? -1) >= firstAt) return [];
  if (!isExchange(first) || !isExchange(second) || !isExchange(third) || !isExchange(summary)) return [];

  // Calls that ran side by side could not have had each other's replies, and one that asks again is a retry.
  const follows = (earlier: StepSummary, later: StepSummary): boolean =>
    (earlier.endedAt ?? earlier.at) <= later.at && earlier.lastKey !== later.lastKey;
  if (!follows(first, second) || !follows(second, third) || !follows(third, summary)) return [];
  // A stock answer does not say which step it came from.
  const answers = context.blocks.filter((block) => isTelling(block) && history.timesSaid(block) === 1);
  const holdsReplyOf = ({ replyKeys = [] }: StepSummary): boolean => answers.some(({ key }) => replyKeys.includes(key));
  if (!holdsReplyOf(first) || !holdsReplyOf(second) || holdsReplyOf(third)) return [];
  return [
    {
      cause: "history_lags",
      severity: "medium",
      detail: `The history is behind: step ${thirdAt} lacked the exchange of step ${secondAt}, and step ${summaries.length} has that one but lacks the exchange of step ${thirdAt}.`,
      byteDelta: 0,
      evidence: { compared_with_step: thirdAt, before: third.userText },
      beganAt: secondAt,
    },
  ];
};
