// Analysis goes on past stored content that fails its checks. It notes which, to be done again once that is restored.
import type { StepSummary } from "../analysis/summary/step-summary.ts";
import type { StoredAnalysis } from "../store/analysis.ts";
import { PackReader } from "../store/pack-reader.ts";
import type { Store } from "../store/store.ts";
import { skipDamage } from "./step-reader.ts";

/** Each query of a damaged trace tries this many of the packs that it lacks, the earliest first. */
const MAX_TRIED = 16;

/** Puts down to `summary` the packs that failed since this was last called. */
export function noteLacks(summary: StepSummary, { unreadable }: PackReader): StepSummary {
  if (unreadable.size > 0) summary.lacks = [...new Set([...(summary.lacks ?? []), ...unreadable])];
  unreadable.clear();
  return summary;
}

/** Marks the trace as changed from the first step that lacked a pack which can be read now. */
export async function noteRestored(store: Store, { trace, summaries }: StoredAnalysis): Promise<void> {
  const lacked = summaries.flatMap(({ at, lacks = [] }) => lacks.map((pack) => ({ pack, at })));
  if (lacked.length === 0) return;
  const packs = new PackReader(store, trace);
  for (const [pack, [first]] of [...Map.groupBy(lacked, (each) => each.pack)].slice(0, MAX_TRIED)) {
    const entry = await packs.read({ pack, at: 0 }).catch(skipDamage);
    if (!entry) continue;
    trace.changed_from = Math.min(trace.changed_from ?? Infinity, first!.at);
    return;
  }
}
