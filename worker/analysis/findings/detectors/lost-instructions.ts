// Instructions that the parent step had, and this step lacks.
import { formatNumber } from "../../../numbers.ts";
import type { Account } from "../../account/account.ts";
import { shorteningOf } from "../../account/losses.ts";
import { isSingleUse } from "../../account/single-use.ts";
import { type Context, type ContextBlock, isConversation, isInstruction, sumBytes } from "../../context/context.ts";
import type { Parent } from "../../lineage/parent.ts";
import { advancesConversation, isHandoff } from "../../lineage/relation.ts";
import { related } from "../../text/similarity.ts";
import type { Observation } from "../observation.ts";
import type { Detector } from "../step-facts.ts";
import { AS_SINGLE_USE, describeLoss, snippetOf } from "./describe-loss.ts";

/** The system text before the conversation. What comes later in it is reminders and retrieved context. */
function lostPrompt({ lost }: Account, parent: Parent): ContextBlock[] {
  const before = parent.context.blocks;
  const firstTurn = before.findIndex(isConversation);
  const prompt = new Set(firstTurn < 0 ? before : before.slice(0, firstTurn));
  return lost.filter((block) => isInstruction(block) && prompt.has(block));
}

/** What took the place of the parent's system prompt, if it is far shorter and says something else. */
function replacementOf(prompt: ContextBlock, parent: Parent, { blocks }: Context): ContextBlock | undefined {
  const pair = parent.alignment.changed.find(([was]) => parent.context.blocks[was] === prompt);
  const now = blocks[pair?.[1] ?? -1];
  const isOther = now && now.bytes < prompt.bytes / 4 && !related(prompt.text, now.text) && !shorteningOf(prompt, now);
  return isOther ? now : undefined;
}

export const lostInstructions: Detector = ({ context, parent, account, afterGap, replyBlocks }) => {
  if (!context || !parent || afterGap || !advancesConversation(parent) || isHandoff(parent)) return [];
  // A call that only asks the provider for a summary needs no instructions.
  if (replyBlocks.length > 0 && replyBlocks.every((block) => block.isCompaction)) return [];
  const observations: Observation[] = [];
  const lost = lostPrompt(account, parent);
  if (lost.length > 0) {
    const isAll = !context.blocks.some(isInstruction);
    observations.push({
      ...describeLoss(lost, parent),
      cause: "lost_instructions",
      severity: isAll ? "high" : "medium",
      detail: `${isAll ? "The" : "Part of the"} system prompt that step ${parent.index} had is gone (${formatNumber(sumBytes(lost))} bytes).`,
      ...(isSingleUse(lost, parent) && AS_SINGLE_USE),
    });
  }

  const prompt = parent.context.blocks.find(isInstruction);
  const replacement = prompt && replacementOf(prompt, parent, context);
  if (prompt && replacement) {
    const { byteDelta, evidence } = describeLoss([prompt], parent);
    observations.push({
      cause: "lost_instructions",
      severity: "medium",
      detail: `The system prompt that step ${parent.index} had (${formatNumber(prompt.bytes)} bytes) gave way to another of ${formatNumber(replacement.bytes)}.`,
      byteDelta,
      evidence: { ...evidence, bytes_after: replacement.bytes, after: snippetOf(replacement) },
    });
  }
  return observations;
};
