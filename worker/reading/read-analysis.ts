// Reads what analysis has stored of a trace, and says whether it still holds. Nothing here analyses or writes.
import { ANALYSIS_VERSION } from "../analysis/analyse-trace.ts";
import { ServiceError } from "../errors.ts";
import { canonicalJson } from "../formats/json.ts";
import { loadAnalysis, type StepRange, type StoredAnalysis } from "../store/analysis.ts";
import type { Store } from "../store/store.ts";
import type { TraceRow } from "../store/traces.ts";
import { sha256 } from "../text.ts";
import { firstRestoredTime } from "./damage.ts";

/** The version that a stored analysis must have. A project's own prices are part of it, since they change the costs. */
export function analysisVersionOf(store: Store): string {
  const prices = sha256(canonicalJson(store.overrides));
  return `${ANALYSIS_VERSION} ${prices.slice(0, 8)}`;
}

export function isAnalysed(store: Store, trace: TraceRow): boolean {
  return trace.changed_from === null && trace.analysis_version === analysisVersionOf(store);
}

async function load(store: Store, trace: TraceRow, range: StepRange | undefined): Promise<StoredAnalysis> {
  const stored = await loadAnalysis(store, trace, range);
  if (!stored) throw new ServiceError("not_found", "The trace was erased while it was being read.");
  // Summaries of another version may have another shape.
  if (stored.trace.analysis_version !== analysisVersionOf(store)) {
    return { trace: stored.trace, summaries: [], traceSummary: {} };
  }
  const restoredAt = await firstRestoredTime(store, stored);
  if (restoredAt === undefined) return stored;
  const changedFrom = Math.min(stored.trace.changed_from ?? Infinity, restoredAt);
  return { ...stored, trace: { ...stored.trace, changed_from: changedFrom } };
}

/**
 * The stored analysis, which holds if `isAnalysed` is true of its `trace`. In that case the summaries outside `range` may
 * be missing. One that is out of date is read whole, because bringing it up to date goes on from all earlier steps.
 */
export async function readAnalysis(store: Store, trace: TraceRow, range?: StepRange): Promise<StoredAnalysis> {
  if (range && isAnalysed(store, trace)) {
    const part = await load(store, trace, range);
    if (isAnalysed(store, part.trace)) return part;
  }
  return load(store, trace, undefined);
}
