// Works through the traces of a project that wait for analysis.
import { analysisVersionOf } from "../reading/read-analysis.ts";
import { queueOutdated, tracesToAnalyse } from "../store/analysis-chores.ts";
import { withSharedBatches } from "../store/shared-batches.ts";
import type { Store } from "../store/store.ts";
import type { TraceRow } from "../store/traces.ts";
import { tryAnalysis } from "./update-analysis.ts";
import type { WorkBudget } from "./work-budget.ts";

const FETCHED = 200;
/** Analysing a trace takes five queries, so small traces are analysed side by side and share them, up to these limits. */
const MOST_TOGETHER = 25;
const BYTES_TOGETHER = 2 ** 20;
const PACKS_TOGETHER = 100;

/** What a stored byte is taken to weigh once it is decompressed. */
const ASSUMED_COMPRESSION = 20;

/** How much of a group a trace takes up, by whichever limit it comes nearest to. A full group is 1. */
function shareOfGroup(trace: TraceRow): number {
  const bytes = trace.request_bytes + ASSUMED_COMPRESSION * trace.stored_bytes;
  return Math.max(1 / MOST_TOGETHER, bytes / BYTES_TOGETHER, trace.pack_count / PACKS_TOGETHER);
}

function groupsOf(traces: TraceRow[]): TraceRow[][] {
  const groups: TraceRow[][] = [];
  let filled = 0;
  for (const trace of traces) {
    const share = shareOfGroup(trace);
    const group = groups.at(-1);
    if (group && filled + share <= 1) {
      group.push(trace);
      filled += share;
    } else {
      groups.push([trace]);
      filled = share;
    }
  }
  return groups;
}

/** Analyses waiting traces while the budget lasts. Returns whether none is left. */
export async function analyseWaiting(store: Store, budget: WorkBudget): Promise<boolean> {
  const shared = withSharedBatches(store);
  let isDone = await queueOutdated(store, await analysisVersionOf(store));
  let before = Number.MAX_SAFE_INTEGER;
  while (!budget.isSpent(store)) {
    const waiting = await tracesToAnalyse(store, before, FETCHED);
    for (const group of groupsOf(waiting)) {
      const analyses = await Promise.all(
        group.map((trace) => tryAnalysis(group.length > 1 ? shared : store, trace, budget)),
      );
      if (!analyses.every((analysis) => analysis?.pending === false && !analysis.isUnsaved)) isDone = false;
    }
    if (waiting.length < FETCHED) return isDone;
    before = waiting.at(-1)!.id;
  }
  return false;
}
