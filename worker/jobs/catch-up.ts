// The analysis that a question about many traces does itself. It spends its budget on the traces that it asks about.
import { ServiceError } from "../errors.ts";
import { analysisVersionOf, isAnalysed } from "../reading/read-analysis.ts";
import { type Backlog, backlogOf, queueOutdated, setAsideAmong, waitingTraces } from "../store/analysis-chores.ts";
import { askIfReachable, askReachable, askReachableHolders, isReachable } from "../store/each-database.ts";
import type { ListFilter } from "../store/list-filter.ts";
import type { ProjectDatabase, Store } from "../store/store.ts";
import type { TraceRow } from "../store/traces.ts";
import { groupsOf, workOnGroup } from "./trace-groups.ts";
import { currentAnalysis } from "./update-analysis.ts";
import type { WorkBudget } from "./work-budget.ts";

const FETCHED = 200;

/** A trace, with its totals as current as they could be made. */
export interface CaughtUp<Trace> {
  trace: Trace;
  state: "current" | "waiting" | "set_aside";
}

async function catchUp<Trace extends TraceRow>(
  store: Store,
  trace: Trace,
  budget: WorkBudget,
): Promise<CaughtUp<Trace>> {
  const analysis = await currentAnalysis(store, trace, budget);
  return { trace: { ...trace, ...analysis.trace }, state: analysis.pending ? "waiting" : "current" };
}

/** Gives the traces that the budget reached. One that failed, or that there was no memory for, is still waiting. */
async function analyseInGroups<Trace extends TraceRow>(
  store: Store,
  traces: Trace[],
  budget: WorkBudget,
): Promise<CaughtUp<Trace>[]> {
  const reached: CaughtUp<Trace>[] = [];
  for (const group of groupsOf(traces)) {
    if (budget.isSpent(store)) break;
    const results = await workOnGroup(store, group, (through, trace) => catchUp(through, trace, budget));
    for (const [index, result] of results.entries()) {
      reached.push(result instanceof ServiceError ? { trace: group[index]!, state: "waiting" } : result);
    }
  }
  return reached;
}

/** Brings traces that have been listed up to date, the first ones first. Gives them in the same order. */
export async function catchUpOn<Trace extends TraceRow>(
  store: Store,
  traces: Trace[],
  budget: WorkBudget,
): Promise<CaughtUp<Trace>[]> {
  const behind = traces.filter((trace) => !isAnalysed(store, trace));
  const setAside = new Set((await askReachableHolders(store, behind, setAsideAmong)).flat());
  const toAnalyse = behind.filter((trace) => !setAside.has(trace) && isReachable(store, trace));
  // A group shares queries only within one database, so a long list is taken a database at a time.
  if (toAnalyse.length > FETCHED) toAnalyse.sort((a, b) => a.database - b.database);
  const reached = new Map((await analyseInGroups(store, toAnalyse, budget)).map((each) => [each.trace.prefix, each]));
  return traces.map((trace): CaughtUp<Trace> => {
    if (setAside.has(trace)) return { trace, state: "set_aside" };
    return reached.get(trace.prefix) ?? { trace, state: isAnalysed(store, trace) ? "current" : "waiting" };
  });
}

export function backlogIn(traces: CaughtUp<TraceRow>[]): Backlog {
  const { waiting = [], set_aside: setAside = [] } = Object.groupBy(traces, ({ state }) => state);
  return { waiting: waiting.length, setAside: setAside.length };
}

export interface FilteredBacklog extends Backlog {
  /** Set while it is not yet known which traces an earlier version analysed. More than `waiting` may then wait. */
  isUnswept: boolean;
}

/** Analyses the waiting traces that a filter matches, the newest first. Says how many of them are left. */
export async function catchUpWithin(store: Store, filter: ListFilter, budget: WorkBudget): Promise<FilteredBacklog> {
  const firstLooks = await askReachable(store, async (database) => {
    const sweep = await queueOutdated(database, analysisVersionOf(store));
    return { database, sweep, backlog: await backlogOf(database, filter) };
  });

  async function workThrough(database: ProjectDatabase): Promise<Backlog> {
    let before = Number.MAX_SAFE_INTEGER;
    while (!budget.isSpent(store)) {
      const waiting = await waitingTraces(database, filter, before, FETCHED);
      await analyseInGroups(store, waiting, budget);
      if (waiting.length < FETCHED) break;
      before = waiting.at(-1)!.id;
    }
    return backlogOf(database, filter);
  }

  const left = { waiting: 0, setAside: 0, isUnswept: firstLooks.some(({ sweep }) => sweep === "unfinished") };
  for (const { database, backlog } of firstLooks) {
    const hasWork = backlog.waiting > 0 && !budget.isSpent(store);
    const remaining = hasWork ? await askIfReachable(store, database, workThrough) : backlog;
    left.waiting += remaining?.waiting ?? 0;
    left.setAside += remaining?.setAside ?? 0;
  }
  return left;
}
