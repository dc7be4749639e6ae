// Searches as many traces as one page of search_context covers.
import { TextSearch } from "../../analysis/text/text-search.ts";
import { currentAnalysis } from "../../jobs/update-analysis.ts";
import { isDamage } from "../../reading/damage.ts";
import { type ListPosition, positionOf } from "../../store/list-filter.ts";
import { listTraces } from "../../store/listing.ts";
import { relist } from "../../store/relisting.ts";
import { findTrace, type TraceRow } from "../../store/traces.ts";
import { Pager } from "../paging/pager.ts";
import { LIST_START } from "../support/period.ts";
import type { QueryContext } from "../support/query-context.ts";
import { type MatchItem, matchRenderings } from "./match-items.ts";
import { searchTrace } from "./trace-search.ts";

export const TRACES_IN_PAGE = 25;

/** Searches traces one after another, and gathers what one page can hold. */
export class PageSearch {
  readonly matches: MatchItem[] = [];
  readonly damagedTraces: string[] = [];
  tracesSearched = 0;
  unsearchedSteps = 0;
  readonly #context: QueryContext;
  readonly #pager: Pager;
  readonly #needle: TextSearch;

  constructor(context: QueryContext, pager: Pager, query: string) {
    this.#context = context;
    this.#pager = pager;
    this.#needle = new TextSearch(query);
  }

  /** Searches a trace from step `from` on. Returns the step that the next page resumes at, or undefined if it is done. */
  async add(trace: TraceRow, from: number): Promise<number | undefined> {
    const { store, budget } = this.#context;
    const analysis = await currentAnalysis(store, trace, budget);
    const { match, unsearched, next } = await searchTrace(this.#context, analysis, this.#needle, from);
    if (match) {
      const taken = this.#pager.take(matchRenderings(match, unsearched));
      if (!taken) return from;
      this.matches.push(taken.item);
    }
    this.tracesSearched++;
    this.unsearchedSteps += unsearched.length;
    return next;
  }

  /** As `add`, for one of many traces. One that is damaged, or was erased meanwhile, must not stop the others. */
  async addDespiteDamage(trace: TraceRow, from: number): Promise<number | undefined> {
    try {
      return await this.add(trace, from);
    } catch (error) {
      const isErased = !(await findTrace(this.#context.store, trace.trace_id));
      if (isErased) return undefined;
      if (!isDamage(error)) throw error;
      if (!this.#pager.take([() => trace.trace_id])) return from;
      this.damagedTraces.push(trace.trace_id);
      return undefined;
    }
  }
}

/** A position is the place in the list after which the next trace comes, and the step of that trace to resume at. */
function startOf(pager: Pager): { after: ListPosition; step: number } {
  const [activeAt, id = 0, step = 0] = pager.start;
  return { after: activeAt === undefined ? LIST_START : [activeAt, id], step };
}

export async function searchOne(search: PageSearch, pager: Pager, trace: TraceRow): Promise<void> {
  const { after, step } = startOf(pager);
  const resumeAt = await search.add(trace, step);
  if (resumeAt !== undefined) pager.stopAt([...after, resumeAt]);
}

export async function searchRecent(search: PageSearch, pager: Pager, { store, budget }: QueryContext): Promise<void> {
  const start = startOf(pager);
  let { after } = start;
  await relist(store);
  const traces = await listTraces(store, { labels: [], since: 0, after }, TRACES_IN_PAGE + 1);
  for (const [order, trace] of traces.entries()) {
    // The first trace is always searched, so that asking again always gets further.
    const isPageDone = order > 0 && (order === TRACES_IN_PAGE || budget.isSpent(store));
    const from = order === 0 ? start.step : 0;
    const resumeAt = isPageDone ? from : await search.addDespiteDamage(trace, from);
    if (resumeAt !== undefined) {
      pager.stopAt([...after, resumeAt]);
      return;
    }
    after = positionOf(trace);
  }
}
