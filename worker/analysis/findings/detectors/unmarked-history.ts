// A request that has cache markers, but none that moves with its history, so that every call pays for that again.
import { formatNumber } from "../../../numbers.ts";
import { cacheRulesOf } from "../../cache/rules.ts";
import { isConversation, sumTokens } from "../../context/context.ts";
import { isAssistant } from "../../context/turns.ts";
import { extendsRequest } from "../../lineage/relation.ts";
import type { Detector } from "../step-facts.ts";

/** Marking only the instructions is right for a short chat. */
const FEWEST_TOKENS = 1024;

export const unmarkedHistory: Detector = ({ context, parent, summary: { usage, state } }) => {
  if (!context || !parent || !extendsRequest(parent) || state !== "ok") return [];
  const { blocks } = context;
  const { markers, minimum } = cacheRulesOf(context, true);
  const lastMarker = markers?.at(-1);
  if (lastMarker === undefined) return [];
  const isInHistory = lastMarker >= blocks.findIndex(isAssistant);
  // A marker that moves along is doing its work, even if it stays a few turns behind.
  if (isInHistory && cacheRulesOf(parent.context, true).markers?.at(-1) !== lastMarker) return [];
  // A history that changes could not be read from the cache in any case.
  const { kept, removed, changed } = parent.alignment;
  const altered = [...removed, ...changed.map(([was]) => was)];
  const firstAltered = altered.reduce((first, index) => Math.min(first, index), Infinity);
  const resent = kept.flatMap(([was, now]) => (now > lastMarker && was < firstAltered ? (blocks[now] ?? []) : []));
  const tokens = sumTokens(resent.filter(isConversation));
  const marked = sumTokens(blocks.slice(0, lastMarker + 1));
  if (tokens < FEWEST_TOKENS || marked + tokens < minimum) return [];
  const total = sumTokens(blocks);
  // A gateway can add markers of its own, and then the provider reports the history as cached.
  const cachedShare = usage.prompt ? ((usage.cacheRead ?? 0) + (usage.cacheWrite ?? 0)) / usage.prompt : 0;
  if (cachedShare > 1 - tokens / total / 2) return [];
  return [
    {
      cause: "history_unmarked",
      severity: tokens >= total / 2 ? "medium" : "low",
      detail: `The last cache marker ${isInHistory ? "stays at one place while the history grows" : "comes before the history"}, so about ${formatNumber(tokens)} tokens that step ${parent.index} had sent are billed in full again.`,
      beganAt: parent.index,
      byteDelta: 0,
      evidence: { path: blocks[lastMarker]?.path, compared_with_step: parent.index, tokens },
    },
  ];
};
