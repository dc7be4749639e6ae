// Changes that cost a request its cached prefix.
import type { ChangeKind } from "../../cache/types.ts";
import { NOTABLE_TOKENS } from "../../cache/verdict.ts";
import { causeOfChange, describeChange, describeMiss } from "../../cache/wording.ts";
import { sumTokens } from "../../context/context.ts";
import type { Observation } from "../observation.ts";
import type { Detector } from "../step-facts.ts";

const LARGE_TOKENS = 1024;

export const cacheBreaks: Detector = ({ summary: { cache, usage }, context, parent, afterGap }) => {
  if (!cache || !context || !parent) return [];
  const { miss, report } = cache;
  const harmlessBecause = miss
    ? describeMiss(miss, cache)
    : report === "contradicted"
      ? "The provider reported the tokens as cached all the same."
      : cache.from !== parent.index && cache.changes[0]?.kind === "model_changed"
        ? "It was a fallback after a failed call."
        : undefined;
  const prompt = usage.prompt ?? sumTokens(context.blocks);
  const seen = new Set<ChangeKind>();
  return cache.changes.flatMap((change, order): Observation[] => {
    const { kind, tokens, path, offset, before, after } = change;
    const isMinor =
      harmlessBecause !== undefined ||
      tokens < NOTABLE_TOKENS ||
      (kind === "setting_changed" && (report !== "confirmed" || order > 0));
    if (seen.has(kind) || (isMinor && (kind === "history_changed" || kind === "setting_changed"))) return [];
    if (afterGap && kind === "history_changed") return [];
    seen.add(kind);
    return [
      {
        cause: causeOfChange(change),
        severity: isMinor ? "info" : tokens >= Math.max(LARGE_TOKENS, prompt / 2) ? "medium" : "low",
        detail: `${describeChange(change)}, which ends the prefix that can be read from the cache.`,
        harmlessBecause: isMinor ? (harmlessBecause ?? "Little comes after it.") : undefined,
        byteDelta: 0,
        evidence: { path, compared_with_step: cache.from, offset, before, after },
        // What follows the first change is billed again only once.
        rebilled:
          order === 0 && miss === undefined ? { tokens: cache.rebilled, dollars: cache.cost ?? null } : undefined,
      },
    ];
  });
};
