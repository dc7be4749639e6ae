// Picks which of a plan's offers to take.
import { sum } from "./lists.ts";
import type { Candidate } from "./reports.ts";

/** A segment, group or tool exchange that could be evicted or compacted. */
export interface Offer extends Omit<Candidate, "cumulativeTokens"> {
  /** Its tier of protection as a number. Lower tiers go first. */
  rank: number;
  /** What evicting it whole would cost. */
  loss: number;
}

export const savingsOf = ({ compaction, tokenCount }: Offer): number => compaction?.savings ?? tokenCount;

interface Choice {
  chosen: Offer[];
  /** Why the chosen offers do not free enough, if they do not. */
  shortfallReason: string | null;
}

/** Splits offers that are sorted by rank into one list for each rank. */
function tiersOf(offers: Offer[]): Offer[][] {
  const ranks = new Set(offers.map(({ rank }) => rank));
  return [...ranks].map((rank) => offers.filter((offer) => offer.rank === rank));
}

/**
 * Chooses from sorted offers until `wantedTokens` are freed, keeping at least `continuityFloor` of the continuity. It
 * goes on to the next tier of protection only when nothing is left of the one before. `offers` is left as it is.
 */
export function choose(offers: Offer[], wantedTokens: number, maxCandidates: number, continuityFloor: number): Choice {
  const chosen: Offer[] = [];
  let neededTokens = wantedTokens;
  let continuity = 1;

  /** Gives false if it had to stop at `maxCandidates`. */
  function takeFrom(tier: Offer[]): boolean {
    const waiting = [...tier];
    const deferred = new Set<Offer>();
    let savingsOutsideGroups = sum(tier.filter(({ type }) => type !== "group").map(savingsOf));
    for (const offer of waiting) {
      if (neededTokens <= 0) break;
      if (chosen.length === maxCandidates) return false;
      // A group that is far larger than the need goes to the back, if the other offers after it will do.
      const isOversized = offer.type === "group" && savingsOf(offer) > 2 * neededTokens;
      if (isOversized && savingsOutsideGroups >= neededTokens && !deferred.has(offer)) {
        deferred.add(offer);
        waiting.push(offer);
        continue;
      }
      if (offer.type !== "group") savingsOutsideGroups -= savingsOf(offer);
      const continuityAfter = continuity * (1 - offer.impact.continuityLoss);
      if (offer.loss > 0 && continuityAfter < continuityFloor) continue;
      continuity = continuityAfter;
      neededTokens -= savingsOf(offer);
      chosen.push({ ...offer });
    }
    return true;
  }

  /** Where compacting has not freed enough, evicts the same offers whole. */
  function evictInsteadOfCompacting(tierStart: number): void {
    for (const offer of chosen.slice(tierStart)) {
      if (neededTokens <= 0 || !offer.compaction) continue;
      const continuityAfter = (continuity * (1 - offer.loss)) / (1 - offer.impact.continuityLoss);
      if (offer.loss > 0 && continuityAfter < continuityFloor) continue;
      neededTokens -= offer.compaction.targetTokens;
      continuity = continuityAfter;
      Object.assign(offer, { recommendation: "evict", compaction: null, impact: { continuityLoss: offer.loss } });
    }
  }

  /** A large offer that comes late can make earlier ones needless. */
  function dropNeedless(tierStart: number): void {
    for (let at = chosen.length - 1; at >= tierStart && neededTokens < 0; at--) {
      const savings = savingsOf(chosen[at]!);
      if (savings > -neededTokens) continue;
      chosen.splice(at, 1);
      neededTokens += savings;
    }
  }

  for (const tier of tiersOf(offers)) {
    if (neededTokens <= 0) break;
    const tierStart = chosen.length;
    const isWithinLimit = takeFrom(tier);
    if (!isWithinLimit) {
      const shortfallReason = `It would take more than ${maxCandidates} candidates. Apply these and plan again, or raise maxCandidates.`;
      return { chosen, shortfallReason };
    }
    evictInsteadOfCompacting(tierStart);
    dropNeedless(tierStart);
    const evicted = chosen.slice(tierStart).filter(({ compaction }) => !compaction);
    if (neededTokens > 0 && evicted.length < tier.length) {
      const shortfallReason = "Evicting more would take continuity below 0.3. Choose another strategy to allow that.";
      return { chosen, shortfallReason };
    }
  }
  if (neededTokens <= 0) return { chosen, shortfallReason: null };
  return { chosen, shortfallReason: "All that is left is pinned, is the turn in progress, or is tied to those." };
}
