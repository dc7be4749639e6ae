// What the questions about a whole project share: their filters, and bringing the facts that they cover up to date.
import * as z from "zod";
import { catchUpWithin } from "../../jobs/catch-up.ts";
import type { FactFilter } from "../../store/fact-filter.ts";
import { jsonObject, pageArguments, text, time } from "../support/arguments.ts";
import { Locator } from "../support/locate.ts";
import type { Shortfall } from "../support/missing.ts";
import { LIST_START, periodFilter } from "../support/period.ts";
import type { Pager } from "../paging/pager.ts";
import type { QueryContext } from "../support/query-context.ts";
import { labelsFor } from "../traces/match-traces.ts";

export const scopeArguments = {
  since: time(false).optional().describe("An ISO date or time, or a duration such as 7d."),
  until: time(true).optional(),
  agent_name: text.optional(),
  version: text.optional(),
  metadata: jsonObject.optional(),
  ...pageArguments,
};
export type ScopeArguments = z.output<z.ZodObject<typeof scopeArguments>>;

/** The role read-redacted may not filter by metadata, whose values are captured text. */
export const withoutMetadata = <Given extends ScopeArguments>(args: Given): Given | undefined =>
  args.metadata === undefined ? args : undefined;

export function factFilterOf(args: ScopeArguments): FactFilter {
  const { since } = periodFilter(args);
  return {
    since,
    until: args.until ?? Number.MAX_SAFE_INTEGER,
    agent: args.agent_name,
    version: args.version,
    metadata: labelsFor({ metadata: args.metadata }),
  };
}

/** Analyses the waiting traces that can have steps within the filter, and says what is left. */
export async function catchUpFor({ store, budget }: QueryContext, filter: FactFilter): Promise<Shortfall> {
  // A trace that was active after the period can still have steps in it, unless it also began after it.
  const labels = [...filter.metadata, ...labelsFor({ agent_name: filter.agent })];
  const backlog = await catchUpWithin(
    store,
    { labels, since: filter.since, startedBy: filter.until, after: LIST_START },
    budget,
  );
  return { ...backlog, pending: backlog.waiting > 0 || backlog.isUnswept };
}

/** An MCP result holds its JSON twice, so this keeps each copy under 4 KB. */
const USUAL_BYTES = 8000;

/** The period is no part of a cursor's scope, because one that is given as a duration moves between pages. */
export function projectPager(context: QueryContext, args: ScopeArguments, ...scope: unknown[]): Pager {
  const maxBytes = args.max_bytes ?? Math.min(USUAL_BYTES, context.cap.usual);
  const locate = new Locator(context, { cursor: args.cursor, max_bytes: maxBytes });
  return locate.pager(...scope, args.agent_name, args.version, args.metadata);
}

/** How many items a page can hold at most, and the pages before it held. This many have to be read. */
export function itemsNeeded(pager: Pager): number {
  const SMALLEST_ITEM_BYTES = 300;
  const MOST_IN_PAGE = 1000;
  const [, firstIndex = 0] = pager.start;
  return firstIndex + Math.min(MOST_IN_PAGE, Math.ceil(pager.cap / SMALLEST_ITEM_BYTES));
}

/** Reads the details of a list's items a few at a time, when a page first gets to them. */
export function inChunks<Item, Detail>(
  items: Item[],
  size: number,
  read: (chunk: Item[], firstIndex: number) => Promise<Detail[]>,
): (index: number) => Promise<Detail> {
  const known = new Map<number, Detail>();
  return async (index) => {
    if (!known.has(index)) {
      const details = await read(items.slice(index, index + size), index);
      for (const [offset, detail] of details.entries()) known.set(index + offset, detail);
    }
    return known.get(index)!;
  };
}
