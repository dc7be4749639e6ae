// Tagged content that the step continued had, and this step lacks.
import { formatNumber } from "../../../numbers.ts";
import { byteLength, clip } from "../../../text.ts";
import { isHeldFor, withoutCleared } from "../../context/effective.ts";
import { advancesConversation, extendsHeldHistory } from "../../lineage/relation.ts";
import { estimateTokens } from "../../tokens/estimate.ts";
import { contrast, SNIPPET_LENGTH } from "../evidence.ts";
import type { Observation } from "../observation.ts";
import type { Detector, StepFacts } from "../step-facts.ts";

/** The tagged texts that the model saw, those in history that the provider holds included. */
export function tagsPresent({ context, parent, reply, tags }: Omit<StepFacts, "summary">): number[] {
  if (!context) return [];
  const own = withoutCleared(context, reply?.cleared).flatMap((block) => tags.in(block));
  if (!parent || !extendsHeldHistory(parent)) return [...new Set(own)];
  const notHeld = new Set(parent.context.blocks.flatMap((block) => (isHeldFor(context, block) ? [] : tags.in(block))));
  return [...new Set([...own, ...(parent.summary.tags ?? []).filter((tag) => !notHeld.has(tag))])];
}

export const taggedEvictions: Detector = ({ summary, context, parent, afterGap, tags }) => {
  if (!context || !parent || afterGap || !advancesConversation(parent)) return [];
  if (context.held.length > 0 && !extendsHeldHistory(parent)) return [];
  const present = new Set(summary.tags);
  return (parent.summary.tags ?? []).flatMap((tag): Observation[] => {
    if (present.has(tag)) return [];
    const { label, text } = tags.text(tag);
    const at = parent.context.blocks.findIndex((block) => tags.in(block).includes(tag));
    const was = parent.context.blocks[at];
    const now = context.blocks[parent.alignment.changed.find(([a]) => a === at)?.[1] ?? -1];
    const bytes = byteLength(text);
    return [
      {
        cause: "evicted",
        severity: "high",
        detail: `Tagged content that step ${parent.index} had (${formatNumber(bytes)} bytes) ${now ? "was overwritten" : "left the context"}, and did not return.`,
        byteDelta: -bytes,
        evidence: {
          path: (now ?? was)?.path,
          compared_with_step: parent.index,
          tag: label,
          bytes_before: bytes,
          tokens: estimateTokens(text),
          ...(was && now ? contrast(was.text, now.text) : { before: clip(text, SNIPPET_LENGTH) }),
        },
        withdrawnBy: tag,
      },
    ];
  });
};
