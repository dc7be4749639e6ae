// What became of the cache entry that the step before left: by the provider's rules, and by what it reported.
//
// A provider caches a prefix of the request, so the first change makes it bill all that follows again. The verdict works
// out what should have been read from the cache, and holds that against the count that the provider reported.
//
// Take a provider that caches any prefix, and a request that it counted as 6,000 tokens, of which 1,792 were cached:
//
//   block           our estimate   in the earlier request
//   tools                  1,000   the same
//   system prompt          2,000   8,000 characters, the same but for a clock of 8 at character 2,000
//   history                1,500   the same
//   new turn                 500   absent
//
//   scale       Turns our estimates into the provider's tokens.             6,000 / 5,000                  = 1.2
//   shared      The blocks that both requests have, whole or edited.        1.2 × (1,000 + 2,000 + 1,500)  = 5,400
//   lead        The part of the edited block before the edit.               1.2 × 2,000 × 2,000 / 8,000    = 600
//   stable      What precedes the first change, and can still be read.      1.2 × 1,000 + 600              = 1,800
//   unaffected  The part of the edited block that the change does not
//               cost: the lead, and the clock, which is new in any case.    1.2 × 2,000 × 2,008 / 8,000    = 602
//   tokens      What the change costs: the shared blocks from the edited
//               one on, less what is unaffected.                            1.2 × (2,000 + 1,500) − 602    = 3,598
//   attainable  What would have been read without the change.               1,800 + 3,598                  = 5,398
//   shortfall   How much less than that the provider did read.              5,398 − 1,792                  = 3,606
//
// The shortfall is about what the change should cost, so the report is `confirmed`, and 3,606 tokens were `rebilled`.
// Had the provider read 5,120, the shortfall of 278 would be under a quarter of that cost. The report would then be
// `contradicted`, and nothing rebilled. With no count from the provider, the change's own 3,598 stand in.
//
// A provider that caches only up to markers cannot read part of an entry. There the lead is 0, and a change to the tools
// or the instructions also costs all that lies between it and the marker before it.
import type { Reply, Usage } from "../../formats/types.ts";
import { type Context, isConversation } from "../context/context.ts";
import type { Pair } from "../diff/align.ts";
import type { Parent } from "../lineage/parent.ts";
import { extendsHeldHistory, extendsRequest, resendsConversation } from "../lineage/relation.ts";
import { prefixChanges, sharedPairs } from "./changes.ts";
import { type CacheRules, cacheRulesOf, LOOK_BACK } from "./rules.ts";
import { SharedTokens } from "./shared-tokens.ts";
import type { CacheVerdict, CostedChange, Miss, PrefixChange } from "./types.ts";

/** A step's summary keeps no more changes than this. */
const MAX_CHANGES = 12;
/** Providers cache in steps of about this many tokens, so a smaller loss is noise. */
export const NOTABLE_TOKENS = 128;
/** A change did no harm if the provider fell short by less than this part of its cost. */
const HARMLESS_SHORTFALL = 1 / 4;
/** An unchanged prefix was missed if the provider read less than this part of it. */
const LEAST_HIT = 1 / 2;

/** What is known of two calls before the provider's report is weighed. */
interface Comparison {
  /** The rules under which the earlier call wrote its entry. */
  rules: CacheRules;
  laterMarkers: number[] | undefined;
  /** The index, in the later request, of the last block that both have. */
  lastShared: number;
  hasExpired: boolean;
  /** Whether the earlier call was still running when the later one began. */
  overlaps: boolean;
  scale: number;
  shared: number;
  stable: number;
  firstChange: CostedChange | undefined;
  /** The tokens that the provider read from its cache. Null if it did not say. */
  read: number | null;
  reply: Reply | undefined;
}

const reportsCaching = ({ cacheRead, cacheWrite }: Usage): boolean => (cacheRead ?? 0) + (cacheWrite ?? 0) > 0;

/** The blocks of both requests that the earlier call's entry holds, and that the later call should have sent again. */
function cachedPairs(parent: Parent, { markers }: CacheRules): Pair[] {
  const { blocks } = parent.context;
  const entryEnd = markers?.at(-1) ?? blocks.length - 1;
  const isResent = (index: number): boolean => resendsConversation(parent) || !isConversation(blocks[index]!);
  return sharedPairs(parent, (index) => index <= entryEnd && isResent(index));
}

/** Whether a change can be an accident between two calls that do the same job. Any other shows that their jobs differ. */
const mayBeAccidental = ({ kind, volatile }: PrefixChange): boolean =>
  kind === "tool_order" || kind === "setting_changed" || (volatile === true && kind !== "history_changed");

/** The changes that broke the prefix. Undefined if the two calls were never meant to share one. */
function breakingChanges(parent: Parent, context: Context, pairs: Pair[]): PrefixChange[] | undefined {
  const all = prefixChanges(parent, context, pairs);
  if (extendsRequest(parent)) return all;
  // A request that does not extend its parent's is not expected to have the same history.
  const changes = all.filter(({ kind }) => kind !== "history_changed");
  return extendsHeldHistory(parent) || changes.every(mayBeAccidental) ? changes : undefined;
}

/** Why the provider's rules leave no entry to read, whatever the prefix. */
function missByRules({ rules, laterMarkers, shared, scale, hasExpired, read, reply }: Comparison): Miss | undefined {
  // If the provider read anything, there was an entry. If it names a change, that is the reason.
  if (read || reply?.statedMiss) return undefined;
  if (rules.markers?.length === 0 || laterMarkers?.length === 0) return "no_marker";
  // A prefix is called too short only if it is so both in the provider's tokens and by our own estimate.
  if (Math.max(shared, shared / scale) < rules.minimum) return "too_short";
  return hasExpired ? "expired" : undefined;
}

/** The likeliest reason why the provider read little of a prefix that had not changed. */
function missByReport(comparison: Comparison): Miss | undefined {
  const { firstChange, read, shared, hasExpired, overlaps, laterMarkers, lastShared, reply } = comparison;
  if (firstChange || read === null || read >= shared * LEAST_HIT) return undefined;
  if (reply?.statedMiss) return "stated_by_provider";
  if (hasExpired) return "expired";
  if (reply?.cleared || reply?.blocks.some((block) => block.isCompaction)) return "edited_by_provider";
  if (overlaps) return "concurrent";
  const isOutOfReach = (marker: number): boolean => marker < lastShared || marker - lastShared > LOOK_BACK;
  return laterMarkers?.every(isOutOfReach) ? "marker_too_far" : "unexplained";
}

/** The tokens that the rules say were lost, for a provider that does not report what it read. */
function predictedShortfall({ rules, shared, stable, firstChange }: Comparison, miss: Miss | undefined): number {
  if (miss === "expired") return shared;
  if (!firstChange) return 0;
  // What precedes the change is lost too if it is too short to be cached by itself.
  const losesStable = !rules.markers && stable < rules.minimum;
  return firstChange.tokens + (losesStable ? stable : 0);
}

/** How many fewer tokens were read from the cache than could have been. */
function shortfallOf(comparison: Comparison, miss: Miss | undefined): number {
  const { shared, stable, firstChange, read } = comparison;
  if (read === null) return predictedShortfall(comparison, miss);
  const attainable = firstChange && miss !== "expired" ? Math.min(shared, stable + firstChange.tokens) : shared;
  return Math.max(0, attainable - read);
}

/** Whether the provider read from its cache most of what the first change should have cost. */
const isContradicted = ({ firstChange, read }: Comparison, shortfall: number): boolean =>
  firstChange !== undefined && read !== null && read > 0 && shortfall < firstChange.tokens * HARMLESS_SHORTFALL;

function reportOf(comparison: Comparison, shortfall: number): CacheVerdict["report"] {
  if (comparison.read === null) return "not_reported";
  return isContradicted(comparison, shortfall) ? "contradicted" : "confirmed";
}

function rebilledOf(comparison: Comparison, miss: Miss | undefined, shortfall: number): number {
  const { firstChange, shared } = comparison;
  const isHit = firstChange ? isContradicted(comparison, shortfall) : miss === undefined;
  if (isHit || miss === "too_short") return 0;
  // A marker would have saved the whole prefix, but only if it had not changed as well.
  if (miss === "no_marker") return firstChange ? 0 : Math.round(shared);
  return Math.round(shortfall);
}

/** Undefined if the two steps have nothing to share. `startedAt`, `usage` and `reply` are the later step's. */
export function judgeCache(
  parent: Parent,
  context: Context,
  startedAt: number,
  usage: Usage,
  reply?: Reply,
): CacheVerdict | undefined {
  const isCaching = reportsCaching(usage) || reportsCaching(parent.summary.usage);
  const rules = cacheRulesOf(parent.context, isCaching);
  const pairs = cachedPairs(parent, rules);
  // A request in a thread can share a long prefix and no block: all of it stands before the request's first.
  const isSharedUnsent = extendsHeldHistory(parent) && parent.summary.usage.prompt !== null;
  if (pairs.length === 0 && !isSharedUnsent) return undefined;
  const lastShared = pairs.at(-1)?.[1] ?? -1;
  const allChanges = breakingChanges(parent, context, pairs);
  if (!allChanges) return undefined;

  const tokens = new SharedTokens({ parent, context, usage, pairs, markers: rules.markers });
  const changes = allChanges.slice(0, MAX_CHANGES).map((change) => ({ ...change, tokens: tokens.lostTo(change) }));
  const [firstChange] = changes;
  const comparison: Comparison = {
    rules,
    laterMarkers: cacheRulesOf(context, isCaching).markers,
    lastShared,
    hasExpired: startedAt - parent.summary.at > rules.lifetimeMs,
    overlaps: (parent.summary.endedAt ?? 0) > startedAt,
    scale: tokens.scale,
    shared: tokens.total,
    stable: firstChange ? tokens.before(firstChange) : tokens.total,
    firstChange,
    read: usage.cacheRead,
    reply,
  };

  const miss = missByRules(comparison) ?? missByReport(comparison);
  const shortfall = shortfallOf(comparison, miss);
  return {
    from: parent.index,
    changes,
    more: allChanges.length - changes.length || undefined,
    miss,
    statedMiss: reply?.statedMiss,
    report: reportOf(comparison, shortfall),
    rebilled: rebilledOf(comparison, miss, shortfall),
    stable: Math.round(comparison.stable),
    minimum: rules.minimum,
    lifetimeMs: rules.lifetimeMs,
    needsMarkers: rules.markers ? true : undefined,
  };
}
