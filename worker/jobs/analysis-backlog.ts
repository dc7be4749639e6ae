// Works through the traces of one database that are due for analysis, with nobody waiting for the answer.
import { ServiceError } from "../errors.ts";
import { analysisVersionOf } from "../reading/read-analysis.ts";
import {
  claimTraces,
  dueTraces,
  LEASE_MS,
  queueOutdated,
  type Release,
  releaseTraces,
  type WaitingTrace,
} from "../store/analysis-chores.ts";
import { nudge, SETTLING_MS } from "../store/nudges.ts";
import type { Store } from "../store/store.ts";
import type { Upkeep } from "./erasure.ts";
import { groupsOf, workOnGroup } from "./trace-groups.ts";
import { advanceAnalysis } from "./update-analysis.ts";
import type { WorkBudget } from "./work-budget.ts";

const FETCHED = 200;

/** How long a trace that still has a chore waits for its next turn, by what came of this one. */
const WAITS = { unfinished: 0, changed: SETTLING_MS, interrupted: LEASE_MS };

/** `interrupted` is a passing fault of storage or a lack of free memory, which says nothing against the trace. */
type Outcome = keyof typeof WAITS | "failed";

/** Each trace gets one slice of work in its turn, so that a long one cannot hold up the rest. */
async function takeTurn(store: Store, trace: WaitingTrace, budget: WorkBudget): Promise<Outcome> {
  const { pending, saveError } = await advanceAnalysis(store, trace, budget);
  if (saveError) throw saveError;
  return pending ? "unfinished" : "changed";
}

function outcomeOf(result: Outcome | ServiceError): Outcome {
  if (!(result instanceof ServiceError)) return result;
  return result.code === "unavailable" || result.code === "storage_full" ? "interrupted" : "failed";
}

/** Gives how long each trace that still has a chore waits. `clock` gives the time. */
async function analyseGroup(
  { store, database, budget }: Upkeep,
  group: WaitingTrace[],
  clock: () => number,
): Promise<number[]> {
  const claimed = await claimTraces(database, group, clock());
  const results = await workOnGroup(store, claimed, (through, trace) => takeTurn(through, trace, budget));
  const outcomes = results.map(outcomeOf);
  const now = clock();
  const releases = claimed.flatMap(({ id, attempts }, index): Release[] => {
    const outcome = outcomes[index]!;
    // A failed trace keeps its claim, and with it the attempt that was counted.
    if (outcome === "failed") return [];
    return [{ trace: id, dueAt: now + WAITS[outcome], attempts: outcome === "interrupted" ? attempts : 0 }];
  });
  const waiting = await releaseTraces(database, releases, analysisVersionOf(store));
  return [...waiting.map(({ dueAt }) => dueAt - now), ...(outcomes.includes("failed") ? [LEASE_MS] : [])];
}

export interface Drain {
  /** The row of `traces` after which to start. */
  after?: number;
  /** Takes up the traces that will be due this much later, too. */
  aheadMs?: number;
}

/**
 * Analyses due traces, the oldest first, until none is left or the budget is spent. It then nudges the queue for whatever it
 * leaves behind. That nudge says where it stopped, so that the newest traces get their turn too.
 */
export async function drainBacklog(upkeep: Upkeep, { after = 0, aheadMs = 0 }: Drain = {}): Promise<void> {
  const { store, database, budget } = upkeep;
  const clock = (): number => Date.now() + aheadMs;
  const waits = new Set<number>();
  let position = after;
  let isSwept = false;
  while (!budget.isSpent(store)) {
    const due = await dueTraces(database, clock(), position, FETCHED);
    if (due.length === 0 && position === 0) {
      if (isSwept) break;
      // Traces that an earlier version analysed come last, and only so many at a time.
      const sweep = await queueOutdated(database, analysisVersionOf(store));
      if (sweep === "idle") break;
      isSwept = sweep === "done";
    }
    if (due.length === 0) position = 0;
    // A trace that failed before goes alone, so that it cannot take others with it.
    for (const group of groupsOf(due, ({ attempts }) => attempts > 0)) {
      if (budget.isSpent(store)) break;
      for (const wait of await analyseGroup(upkeep, group, clock)) waits.add(wait);
      position = group.at(-1)!.id;
    }
  }

  if (budget.isSpent(store)) await nudge(store, database, { after: position });
  waits.delete(0);
  for (const dueInMs of waits) await nudge(store, database, { dueInMs });
}
