// Advises what to evict. A plan changes nothing, and is always made from the window as it is now.
import { type Assessment, assessNow, relative } from "./assess.ts";
import { demand, isCount, isWithin, rankOf } from "./check.ts";
import { choose, type Offer, savingsOf } from "./choose.ts";
import { combined, SUMMARY_LOSS } from "./continuity.ts";
import { sum } from "./lists.ts";
import { lossOf, totalWorth, weigh } from "./loss.ts";
import { strategyFor, THRESHOLDS } from "./patterns.ts";
import { Repeats } from "./repeats.ts";
import {
  type Candidate,
  type EvictionPlan,
  SCHEMA_VERSION,
  type Scores,
  STRATEGIES,
  type Strategy,
} from "./reports.ts";
import { clamp, compositeOf, CONNECTED, measure, recencyAt, roleOf } from "./scores.ts";
import type { State } from "./state.ts";
import { type Entry, highest } from "./window.ts";

export interface PlanOptions {
  /** Tokens to free. */
  targetTokens?: number;
  /** The share of the capacity to come down to, in place of `targetTokens`. Defaults to 0.75. */
  targetUtilization?: number;
  strategy?: Strategy | "auto";
  /** Defaults to 50. */
  maxCandidates?: number;
  includeCompactionAlternatives?: boolean;
}

/** The weights of relevance, density, bridge, importance and recency. What scores lowest goes first. */
const WEIGHTS: Record<Strategy, number[]> = {
  default: [0.3, 0.25, 0.2, 0.15, 0.1],
  saturation: [0.2, 0.3, 0.15, 0.15, 0.2],
  erosion: [0.2, 0.4, 0.15, 0.15, 0.1],
  gap: [0.45, 0.2, 0.1, 0.15, 0.1],
  collapse: [0.25, 0.25, 0.25, 0.15, 0.1],
};
const CONTINUITY_FLOOR = 0.3;
/** Less than this leaves no room for a summary. */
const LEAST_COMPACTED = 20;

function reasonFor({ density, relevance, recency }: Candidate["scores"]): string {
  if (density < 0.5) return `${Math.round(100 * (1 - density))}% of it is also in newer or better protected content.`;
  if (relevance < 0.5) return `Its own relevance is ${relevance.toFixed(2)}, by its age and its likeness to the task.`;
  if (recency < 0.5) return "It is old, and little else leans on it.";
  return "It is the least needed of what is left.";
}

function typeOf(unit: Entry[]): Candidate["type"] {
  if (unit[0]!.segment.groupId !== null) return "group";
  return unit.length > 1 ? "tool_exchange" : "segment";
}

function prefersCompaction(strategy: Strategy, density: number, tier: Candidate["tier"]): boolean {
  if (strategy === "collapse") return true;
  if (strategy === "erosion") return isWithin(density, 0.2, 0.5);
  return strategy !== "saturation" && tier === "seed";
}

/** The user's latest message, and a result that the model has not read or a call that waits for one. */
function turnInProgress(entries: Entry[]): (Entry | undefined)[] {
  const newest = entries.findLast(({ segment }) => roleOf(segment) !== "system");
  const isOpen = newest && (roleOf(newest.segment) === "tool" || newest.segment.toolCallIds.length > 0);
  return [entries.findLast(({ segment }) => roleOf(segment) === "user"), isOpen ? newest : undefined];
}

/** How much of each segment is also in one that outlasts it. Of two near copies the older is the stale one. */
function redundancies(entries: Entry[], ranks: number[]): number[] {
  const order = [...entries.keys()].sort((a, b) => ranks[b]! - ranks[a]! || b - a);
  const shares = entries.map(() => 0);
  const repeats = new Repeats().of(order.map((at) => entries[at]!));
  for (const [at, { share }] of repeats.entries()) shares[order[at]!] = share;
  return shares;
}

function offersOf(state: State, { entries, relevance }: Assessment, strategy: Strategy, mayCompact: boolean): Offer[] {
  const { window, providers } = state;
  const places = new Map(entries.map((entry, at) => [entry, at]));
  const total = totalWorth(window, entries);
  const inProgress = turnInProgress(entries);
  const units = window.units(entries);
  const tiers = units.map((unit) =>
    highest(unit.map((entry) => (inProgress.includes(entry) ? "pinned" : window.protectionOf(entry.segment)))),
  );
  const ranks = entries.map(() => 0);
  for (const [at, unit] of units.entries()) {
    for (const entry of unit) ranks[places.get(entry)!] = rankOf(tiers[at]!);
  }
  const repeated = redundancies(entries, ranks);
  return units.flatMap((unit, place): Offer[] => {
    const tier = tiers[place]!;
    const tokenCount = sum(unit.map(({ segment }) => segment.tokenCount));
    if (tier === "pinned" || tokenCount === 0) return [];
    const indexes = unit.map((entry) => places.get(entry)!);
    const weighted = (value: (index: number) => number): number =>
      clamp(sum(indexes.map((index) => value(index) * entries[index]!.segment.tokenCount)) / tokenCount);
    const before = entries[indexes[0]! - 1]?.reading;
    const after = entries[indexes.at(-1)! + 1]?.reading;
    const link = (a: Entry["reading"], b: Entry["reading"]): number => providers.relate(a!, b!, CONNECTED);
    const scores = {
      relevance: weighted((index) => relevance[index]!),
      density: weighted((index) => 1 - repeated[index]!),
      // How much better the neighbours connect through this unit than they would without it.
      bridge:
        before && after
          ? clamp((link(unit[0]!.reading, before) + link(after, unit.at(-1)!.reading)) / 2 - link(after, before))
          : 0,
      recency: recencyAt(indexes.at(-1)!, entries.length),
    };
    if (strategy === "gap" && scores.relevance < 0.3) scores.bridge = Math.min(scores.bridge, 0.3);
    const importance = unit.reduce((most, { segment }) => Math.max(most, window.importanceOf(segment)), 0);
    const signals = [scores.relevance, scores.density, scores.bridge, importance, scores.recency];
    const loss = combined(
      indexes.map((index) =>
        lossOf(weigh(window, entries[index]!.segment), total, relevance[index]!, repeated[index]!),
      ),
    );
    const wantsCompaction = prefersCompaction(strategy, scores.density, tier);
    const savings = Math.floor(tokenCount / 2);
    const compaction =
      mayCompact && wantsCompaction && tokenCount >= LEAST_COMPACTED
        ? { targetTokens: tokenCount - savings, savings }
        : null;
    const { id, groupId } = unit[0]!.segment;
    return [
      {
        id: groupId ?? id,
        type: typeOf(unit),
        memberIds: unit.map(({ segment }) => segment.id),
        tokenCount,
        evictionScore: clamp(
          Math.round(1e4 * sum(signals.map((signal, order) => signal * WEIGHTS[strategy][order]!))) / 1e4,
        ),
        tier,
        importance,
        scores,
        impact: { continuityLoss: compaction ? (loss * SUMMARY_LOSS) / 2 : loss },
        recommendation: compaction ? "compact" : "evict",
        compaction,
        reason: reasonFor(scores),
        rank: rankOf(tier),
        loss,
      },
    ];
  });
}

function order(offers: Offer[], strategy: Strategy): Offer[] {
  // Under saturation, the larger goes first among those that score about the same.
  const band = ({ evictionScore }: Offer): number =>
    strategy === "saturation" ? Math.floor(evictionScore / 0.05) : evictionScore;
  return offers.sort(
    (a, b) =>
      a.rank - b.rank ||
      band(a) - band(b) ||
      (strategy === "saturation" ? b.tokenCount - a.tokenCount : 0) ||
      a.importance - b.importance ||
      a.scores.relevance - b.scores.relevance ||
      b.tokenCount - a.tokenCount,
  );
}

function scoresAfter(state: State, { entries, scores }: Assessment, chosen: Offer[]): Scores | null {
  if (chosen.length === 0) return scores;
  const gone = new Set(chosen.flatMap(({ compaction, memberIds }) => (compaction ? [] : memberIds)));
  const left = entries.filter(({ segment }) => !gone.has(segment.id));
  const continuity = scores!.continuity * (1 - combined(chosen.map(({ impact }) => impact.continuityLoss)));
  return measure(state, left, new Repeats().of(left), continuity).scores;
}

export function makePlan(state: State, options: PlanOptions): EvictionPlan {
  const {
    targetTokens,
    targetUtilization = 0.75,
    strategy: asked = "auto",
    maxCandidates = 50,
    includeCompactionAlternatives = true,
  } = options;
  demand(
    targetTokens === undefined || options.targetUtilization === undefined,
    "Give targetTokens or targetUtilization, not both.",
  );
  demand(isCount(targetTokens ?? 0), "targetTokens must be a whole number, 0 or more.");
  demand(isWithin(targetUtilization, 0, 1), "targetUtilization must be from 0 to 1.");
  demand(isCount(maxCandidates, 1), "maxCandidates must be a whole number, 1 or more.");
  demand(asked === "auto" || STRATEGIES.includes(asked), `strategy must be auto, or one of ${STRATEGIES.join(", ")}.`);

  const now = assessNow(state);
  const { patterns } = now.report.patterns;
  const { capacity, totalActiveTokens: total, utilization } = now.report.capacity;
  const strategy = asked === "auto" ? strategyFor(patterns, state.custom) : asked;
  const tokens = targetTokens ?? Math.max(0, total - Math.floor(targetUtilization * capacity));
  const offers = tokens > 0 ? order(offersOf(state, now, strategy, includeCompactionAlternatives), strategy) : [];
  const floor = strategy === "collapse" ? CONTINUITY_FLOOR / (now.scores?.continuity ?? 1) : 0;
  let choice = choose(offers, tokens, maxCandidates, floor);
  // A window that overflows fails its call, which is worse than any loss of continuity.
  const isTooFull = total - sum(choice.chosen.map(savingsOf)) > THRESHOLDS.saturation.warning * capacity;
  if (asked === "auto" && strategy === "collapse" && choice.shortfallReason !== null && isTooFull)
    choice = choose(offers, tokens, maxCandidates, 0);
  const { chosen, shortfallReason } = choice;

  let freed = 0;
  const candidates = chosen.map((offer): Candidate => {
    const { rank: _rank, loss: _loss, ...candidate } = offer;
    freed += savingsOf(offer);
    return { ...candidate, cumulativeTokens: freed };
  });
  const asReported = (raw: Scores | null): EvictionPlan["qualityImpact"]["before"] => {
    const scores = relative(raw, state.memory.baseline);
    return scores && { ...scores, composite: compositeOf(scores) };
  };
  const qualityImpact = { before: asReported(now.scores), after: asReported(scoresAfter(state, now, chosen)) };
  state.memory.plans++;
  return {
    schemaVersion: SCHEMA_VERSION,
    planId: `plan-${state.memory.plans}`,
    reportId: state.diagnostics.journal.reports.at(-1)?.reportId ?? null,
    timestamp: now.report.timestamp,
    strategy,
    target: { tokens, utilizationBefore: utilization, utilizationAfter: (total - freed) / capacity },
    candidates,
    candidateCount: candidates.length,
    totalReclaimable: freed,
    targetMet: freed >= tokens,
    shortfall: Math.max(0, tokens - freed),
    shortfallReason,
    seedsIncluded: candidates.some(({ tier }) => tier === "seed"),
    exhausted: freed < tokens && chosen.length === offers.length,
    qualityImpact,
    patterns: patterns.map(({ name }) => name),
  };
}
