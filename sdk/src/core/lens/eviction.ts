// Taking segments out of the window and putting them back, with what that does to continuity.
import { checkContent } from "./check.ts";
import { addLoss, isLasting, recover, worthOf } from "./continuity.ts";
import { RestoreError } from "./errors.ts";
import { lossOf, totalWorth, weigh } from "./loss.ts";
import { closeness, recencyAt, relevanceOf } from "./scores.ts";
import { copyOf, setContent } from "./segments.ts";
import type { State } from "./state.ts";
import type { Segment } from "./types.ts";
import type { Entry } from "./window.ts";

const SAMPLES = 8;

/** How much of a segment the others still say, judged from a few of its shingles so that an eviction stays quick. */
function redundancyOf(entry: Entry, others: Entry[]): number {
  const { shingles } = entry.reading!;
  const samples = Array.from(
    { length: SAMPLES },
    (_, at) => shingles[Math.floor(((at + 0.5) * shingles.length) / SAMPLES)]!,
  );
  const isElsewhere = (shingle: number): boolean =>
    others.some(
      (other) => other.segment.state === "active" && other !== entry && other.reading!.shingles.includes(shingle),
    );
  return samples.filter(isElsewhere).length / SAMPLES;
}

export function evict(state: State, id: string): Segment[] {
  const { window, memory } = state;
  const unit = window.unitOf(id, "active");
  for (const entry of unit) window.demandUnpinned(entry, "evicted");
  const { active } = window;
  let total = totalWorth(window, active);
  const costs = unit.map((entry) => {
    const { segment } = entry;
    const weighed = weigh(window, segment);
    const near = closeness(state, entry);
    const relevance = relevanceOf(state, entry, recencyAt(active.indexOf(entry), active.length), near);
    const cost = lossOf(weighed, total, relevance, redundancyOf(entry, active));
    total -= worthOf(weighed);
    addLoss(memory.ledger, "eviction", { segmentId: segment.id, cost, relevance: near }, isLasting(weighed));
    memory.ledger.totals.evictions++;
    memory.ledger.totals.tokensLost += segment.tokenCount;
    segment.state = "evicted";
    if (!memory.settings.retainEvictedContent) {
      segment.content = null;
      entry.reading = undefined;
    }
    return cost;
  });
  unit.forEach((entry, at) => state.emit("segmentEvicted", { segment: copyOf(entry), cost: costs[at]! }));
  return unit.map(copyOf);
}

/** `content` is for the segment `id`, or by id for all that comes back with it. */
export function restore(state: State, id: string, content: string | Record<string, string> = {}): Segment[] {
  const { window, memory } = state;
  const unit = window.unitOf(id, "evicted");
  const given = new Map(Object.entries(typeof content === "string" ? { [id]: content } : content));
  given.forEach(checkContent);
  const missing = unit.find(({ segment }) => segment.content === null && !given.has(segment.id))?.segment.id;
  if (missing) throw new RestoreError(`The content of ${missing} was not kept. Give it to restore.`, { id: missing });
  const givenIds = [...given.keys()];
  const counts = new Map(state.providers.count([...given.values()]).map((count, at) => [givenIds[at], count]));
  const fidelities = unit.map((entry) => {
    const { segment } = entry;
    const tokensBefore = segment.tokenCount;
    if (given.has(segment.id)) setContent(state, entry, given.get(segment.id)!, counts.get(segment.id));
    segment.state = "active";
    memory.ledger.totals.restorations++;
    memory.ledger.totals.tokensLost -= Math.min(tokensBefore, segment.tokenCount);
    const keptShare = tokensBefore > 0 ? Math.min(1, segment.tokenCount / tokensBefore) : 1;
    return recover(memory.ledger, segment.id, closeness(state, entry), keptShare);
  });
  unit.forEach((entry, at) => state.emit("segmentRestored", { segment: copyOf(entry), fidelity: fidelities[at]! }));
  return unit.map(copyOf);
}
