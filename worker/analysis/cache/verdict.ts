// What became of the cache entry that the step before left: by the provider's rules, and by what it reported.
import type { Usage } from "../../formats/types.ts";
import { type Context, isConversation, sumTokens } from "../context/context.ts";
import type { Parent } from "../lineage/parent.ts";
import { extendsHeldHistory, extendsRequest, resendsConversation } from "../lineage/relation.ts";
import { prefixChanges, sharedPairs } from "./changes.ts";
import { type CacheRules, cacheRulesOf, LOOK_BACK } from "./rules.ts";
import type { CacheVerdict, Miss, PrefixChange } from "./types.ts";

const MAX_CHANGES = 12;
/** Providers cache in steps of about this many tokens, so a smaller loss is noise. */
export const NOTABLE_TOKENS = 128;

const isCaching = ({ cacheRead, cacheWrite }: Usage): boolean => (cacheRead ?? 0) + (cacheWrite ?? 0) > 0;

/** Calls that are not one conversation have only their start in common, and differ in job if that differs by design. */
function isSameJob(changes: PrefixChange[]): boolean {
  return changes.every(
    ({ kind, volatile }) =>
      kind === "tool_order" || kind === "setting_changed" || (volatile && kind !== "history_changed"),
  );
}

function missOf(parent: Parent, rules: CacheRules, now: CacheRules, at: number, cached: number): Miss | undefined {
  if (rules.markers?.length === 0 || now.markers?.length === 0) return "no_marker";
  if (cached < rules.minimum) return "too_short";
  return at - parent.summary.at > rules.lifetimeMs ? "expired" : undefined;
}

/** Undefined if the two steps have nothing to share. `at` and `usage` are the later step's. */
export function judgeCache(parent: Parent, context: Context, at: number, usage: Usage): CacheVerdict | undefined {
  const { summary } = parent;
  const [before, after] = [parent.context.blocks, context.blocks];
  const isSeen = isCaching(usage) || isCaching(summary.usage);
  const [rules, now] = [cacheRulesOf(parent.context, isSeen), cacheRulesOf(context, isSeen)];
  const end = rules.markers?.at(-1) ?? before.length - 1;
  const isOneLine = extendsRequest(parent);
  const pairs = sharedPairs(parent, (a) => a <= end && (resendsConversation(parent) || !isConversation(before[a]!)));
  const found = prefixChanges(parent, context, pairs).filter(({ kind }) => isOneLine || kind !== "history_changed");
  if (pairs.length === 0 || (!isOneLine && !extendsHeldHistory(parent) && !isSameJob(found))) return undefined;

  const estimate = sumTokens(after);
  const isWhole = context.held.length === 0 && after.every((block) => block.tokens !== null);
  const scale = usage.prompt && estimate && isWhole ? usage.prompt / estimate : 1;
  // History that the provider holds comes after the instructions, and is cached with them.
  const heldTokens = extendsHeldHistory(parent)
    ? Math.max(0, (summary.usage.prompt ?? 0) - sumTokens(before.filter((b) => !isConversation(b))))
    : 0;
  const from = (first: number): number =>
    scale * sumTokens(pairs.flatMap(([, b]) => (b >= first ? after[b]! : []))) + heldTokens;
  const shared = from(0);
  const changes = found.slice(0, MAX_CHANGES).map((change) => {
    const block = after[change.at]!;
    // With markers an entry ends at a marker. Those in the conversation are taken to move with it.
    const start =
      rules.markers && !isConversation(block) ? (rules.markers.findLast((b) => b < change.at) ?? -1) + 1 : change.at;
    const useless =
      change.reusable === undefined
        ? 0
        : block.text.length - change.reusable - (rules.markers ? (change.offset ?? 0) : 0);
    const tokens = from(start) - (scale * (block.tokens ?? 0) * useless) / (block.text.length || 1);
    return { ...change, tokens: Math.max(0, Math.round(tokens)) };
  });

  const [first] = changes;
  const lead =
    first?.reusable === undefined || rules.markers ? 0 : (first.offset ?? 0) / (after[first.at]!.text.length || 1);
  const stable = first ? shared - from(first.at) + scale * lead * (after[first.at]?.tokens ?? 0) : shared;
  let miss = isSeen && usage.cacheRead ? undefined : missOf(parent, rules, now, at, Math.max(shared, shared / scale));
  const lost =
    miss === "expired"
      ? shared
      : (first?.tokens ?? 0) + (first && stable < rules.minimum && !rules.markers ? stable : 0);
  const hoped = Math.min(shared, first && miss !== "expired" ? stable + first.tokens : shared);
  const read = usage.cacheRead;
  const shortfall = read === null ? lost : Math.max(0, hoped - read);
  if (!first && !miss && read !== null && read < shared / 2) {
    const isFar = now.markers?.every((b) => b < pairs.at(-1)![1] || b - pairs.at(-1)![1] > LOOK_BACK);
    const isIdle = at - summary.at > rules.lifetimeMs;
    miss = isIdle ? "expired" : (summary.endedAt ?? 0) > at ? "concurrent" : isFar ? "marker_too_far" : "unexplained";
  }
  const isHit = first ? read !== null && read > 0 && shortfall < first.tokens / 4 : !miss;
  return {
    from: parent.index,
    changes,
    more: found.length - changes.length || undefined,
    miss,
    report: read === null ? "not_reported" : isHit && first ? "contradicted" : "confirmed",
    rebilled:
      isHit || miss === "too_short" || (first && miss === "no_marker")
        ? 0
        : Math.round(miss === "no_marker" ? shared : shortfall),
    stable: Math.round(stable),
    minimum: rules.minimum,
    lifetimeMs: rules.lifetimeMs,
    needsMarkers: rules.markers && true,
  };
}
