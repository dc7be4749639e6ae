// Works through the traces of a project that wait for analysis.
import { analysisVersionOf } from "../reading/read-analysis.ts";
import { queueOutdated, tracesToAnalyse } from "../store/analysis-chores.ts";
import { withSharedBatches } from "../store/shared-batches.ts";
import type { Store } from "../store/store.ts";
import type { TraceRow } from "../store/traces.ts";
import { tryAnalysis } from "./update-analysis.ts";
import type { WorkBudget } from "./work-budget.ts";

const FETCHED = 200;
/** Small traces are analysed side by side and share their queries, of which one by itself takes five. */
const MOST_TOGETHER = 25;
const BYTES_TOGETHER = 2 ** 20;
const PACKS_TOGETHER = 100;

function groupsOf(traces: TraceRow[]): TraceRow[][] {
  const groups: TraceRow[][] = [];
  let load = Infinity;
  for (const trace of traces) {
    const bytes = trace.request_bytes + 20 * trace.stored_bytes;
    const own = Math.max(1 / MOST_TOGETHER, bytes / BYTES_TOGETHER, trace.pack_count / PACKS_TOGETHER);
    load += own;
    if (load > 1) {
      groups.push([]);
      load = own;
    }
    groups.at(-1)!.push(trace);
  }
  return groups;
}

/** Returns whether none is left. */
export async function analyseWaiting(store: Store, budget: WorkBudget): Promise<boolean> {
  const shared = withSharedBatches(store);
  let isDone = await queueOutdated(store, await analysisVersionOf(store));
  for (let before = Number.MAX_SAFE_INTEGER; !budget.isSpent(store);) {
    const waiting = await tracesToAnalyse(store, before, FETCHED);
    for (const group of groupsOf(waiting)) {
      const analyses = await Promise.all(
        group.map((trace) => tryAnalysis(group.length > 1 ? shared : store, trace, budget)),
      );
      isDone &&= analyses.every((analysis) => analysis?.pending === false && !analysis.isUnsaved);
    }
    if (waiting.length < FETCHED) return isDone;
    before = waiting.at(-1)!.id;
  }
  return false;
}
