// Examples that a program writes as turns of the conversation, and chooses anew for each call.
import { type ContextBlock, isConversation } from "../context/context.ts";
import { isAssistant } from "../context/turns.ts";
import type { History } from "../lineage/history.ts";
import { type Account, unproducedTurns } from "./account.ts";

/**
 * Whether the request goes on from its parent's reply, and has other turns that no call produced in place of some that no
 * call produced either. Another conversation's history would have displaced the reply too.
 */
export function swapsExamples(account: Account, blocks: ContextBlock[], history: History): boolean {
  const lostAnswers = account.lost.filter(isAssistant);
  if (lostAnswers.length === 0 || lostAnswers.some((block) => history.wasProduced(block))) return false;
  const replyAt = blocks.findIndex((block, index) => account.origins[index] === "reply" && history.wasReply(block));
  return unproducedTurns(account, blocks).some(([first = 0]) => first < replyAt);
}

/** The blocks without the examples, which end with the last turn that no call produced before the first real answer. */
export function withoutExamples(blocks: ContextBlock[], history: History): ContextBlock[] {
  const firstAnswer = blocks.findIndex((block) => history.wasReply(block));
  const end = blocks.slice(0, firstAnswer).findLastIndex(isAssistant);
  return blocks.filter((block, index) => index > end || !isConversation(block));
}
