// A reply that was sent back as the model gave it, and says something else in a later request.
import { textChangeOf } from "../../account/replay.ts";
import type { ContextBlock } from "../../context/context.ts";
import { extendsRequest } from "../../lineage/relation.ts";
import { contrast } from "../evidence.ts";
import type { Observation } from "../observation.ts";
import type { Detector } from "../step-facts.ts";

/** A text that keeps less of its length was condensed, which is housekeeping. */
const KEPT_SHARE = 0.8;
/** What programs leave where they mask or take out a part, as in `[EMAIL]`, `<omitted>` or `****`. */
const MASK = /[[<…█]|\*{3}|\.{3}|x{4}|redacted/gi;

const countMasks = ({ text }: ContextBlock): number => text.match(MASK)?.length ?? 0;

export const editedHistory: Detector = ({ context, parent, account, history, summary }) => {
  if (!context || !parent || !account.reply || !extendsRequest(parent) || parent.compaction) return [];
  if (summary.redacted ?? parent.summary.redacted) return [];
  return parent.alignment.changed.flatMap(([from, to]): Observation[] => {
    const was = parent.context.blocks[from];
    const now = context.blocks[to];
    if (was?.kind !== "text" || !now || !history.wasReply(was) || history.wasReply(now)) return [];
    const isShortened = now.bytes < KEPT_SHARE * was.bytes || account.shortened.some((each) => each.now === now);
    if (isShortened || countMasks(now) > countMasks(was) || textChangeOf(was.text, now.text) !== "rewritten") return [];
    return [
      {
        cause: "altered_reply",
        subject: "later",
        severity: "medium",
        detail: `An older reply, which step ${parent.index} still had as the model gave it, is now in other words.`,
        byteDelta: now.bytes - was.bytes,
        evidence: { path: now.path, compared_with_step: parent.index, ...contrast(was.text, now.text) },
      },
    ];
  });
};
