// What a window has lost. Losses multiply, and all but the important ones fade as new content comes.
import { pushBounded } from "./lists.ts";
import type { LossEvent, QualityReport } from "./reports.ts";

export interface Weighed {
  tokenCount: number;
  importance: number;
}

/** A loss counts half after this many more segments. */
const HALF_LIFE = 20;
/** The least that losing a segment of importance 1 costs, however small it is. */
const GRAVEST_FLOOR = 0.35;
/** The loss of a segment that is at least this important does not fade. */
const LASTING_IMPORTANCE = 0.8;
/** A summary is taken to keep half of what it removes. */
export const SUMMARY_LOSS = 0.5;
const KEPT_EVENTS = 200;
/** A loss that has faded below this is forgotten. */
const NEGLIGIBLE_COST = 1e-5;

/** Worth grows with the square root of size: a long log is worth more than a short answer, but not in proportion. */
export const worthOf = ({ tokenCount, importance }: Weighed): number => importance * Math.sqrt(tokenCount);

export const isLasting = ({ importance }: Weighed): boolean => importance >= LASTING_IMPORTANCE;

/** What losing a whole segment costs a window worth `total`, before its relevance and redundancy are weighed. */
export const lossShareOf = (lost: Weighed, total: number): number =>
  Math.min(1, Math.max(worthOf(lost) / (total || 1), GRAVEST_FLOOR * Math.max(0, 2 * lost.importance - 1) ** 2));

export const faded = (cost: number, segmentsSince: number): number => cost * 0.5 ** (segmentsSince / HALF_LIFE);

/** The cost of several losses together. Each takes its share of what the others left. */
export const combined = (costs: number[]): number => 1 - costs.reduce((kept, cost) => kept * (1 - cost), 1);

export interface LedgerState {
  /** `at` is the count of segments added by then, or null for a loss that does not fade. */
  losses: { segmentId: string | null; cost: number; at: number | null; relevance?: number }[];
  events: LossEvent[];
  added: number;
  /** The costs of the evictions since the last report. */
  recent: number;
  totals: Omit<QualityReport["continuity"], "recentEvents">;
}

export const newLedger = (): LedgerState => ({
  losses: [],
  events: [],
  added: 0,
  recent: 0,
  totals: { evictions: 0, compactions: 0, restorations: 0, tokensLost: 0 },
});

const costNow = ({ added }: LedgerState, { cost, at }: LedgerState["losses"][number]): number =>
  at === null ? cost : faded(cost, added - at);

export const continuityOf = (ledger: LedgerState): number =>
  1 - combined(ledger.losses.map((loss) => costNow(ledger, loss)));

function note(ledger: LedgerState, type: LossEvent["type"], segmentId: string | null, cost: number): void {
  pushBounded(ledger.events, { type, segmentId, timestamp: Date.now(), cost }, KEPT_EVENTS);
}

export function addLoss(
  ledger: LedgerState,
  type: LossEvent["type"],
  loss: Omit<LedgerState["losses"][number], "at">,
  lasts: boolean,
): void {
  while (ledger.losses[0] && costNow(ledger, ledger.losses[0]) < NEGLIGIBLE_COST) ledger.losses.shift();
  ledger.losses.push({ ...loss, at: lasts ? null : ledger.added });
  if (type !== "compaction") ledger.recent = combined([ledger.recent, loss.cost]);
  note(ledger, type, loss.segmentId, loss.cost);
}

/**
 * Takes back the part of a segment's eviction that restoring it makes good, and gives that part from 0 to 1. It is less
 * than 1 if only the share `kept` of the tokens came back, or if the segment has become less relevant.
 */
export function recover(ledger: LedgerState, segmentId: string, relevance: number, kept: number): number {
  const loss = ledger.losses.findLast((each) => each.segmentId === segmentId && each.relevance !== undefined);
  const fidelity = kept * Math.min(1, loss?.relevance ? relevance / loss.relevance : 1);
  const recovered = (loss?.cost ?? 0) * fidelity;
  if (loss) Object.assign(loss, { cost: loss.cost - recovered, relevance: undefined });
  // This undoes `combined` for the part that was recovered.
  ledger.recent = Math.max(0, 1 - (1 - ledger.recent) / (1 - recovered || 1));
  note(ledger, "restoration", segmentId, recovered);
  return fidelity;
}
