import * as z from "zod";
import { LIMITS } from "../../limits.ts";
import { field, phrase, withNextStep } from "../../phrase.ts";
import { plural } from "../../text.ts";
import { pageArguments, text, traceId } from "../support/arguments.ts";
import { defineQuery } from "../support/define-query.ts";
import { Locator } from "../support/locate.ts";
import { projectHead, unreachableField } from "../support/missing.ts";
import { count, resultFields, resultHead, serviceText } from "../support/results.ts";
import { matchItemSchema } from "./match-items.ts";
import { PageSearch, searchOne, searchRecent, TRACES_IN_PAGE } from "./page-search.ts";

const QUERY_LENGTH = 500;

const noMatchNote = (traces: number): string =>
  `No stored request, reply or tool result holds the text, in ${plural(traces, "trace")}.`;

const UNFINISHED = withNextStep("The search is not finished.", phrase`${field("next_cursor")} goes on.`);

export const searchContextQuery = defineQuery({
  name: "search_context",
  title: "Search the context",
  description: [
    "When did the model first and last see this text?",
    "Also says if a tool returned it and the model never got it. To find a run by id or metadata, use list_traces.",
  ],
  route: "/search",
  command: "search",
  pagedLists: ["matches", "damaged_traces"],
  input: z.object({
    query: text
      .refine(
        (query) => query.trim() !== "" && query.length <= QUERY_LENGTH,
        `must be 1 to ${QUERY_LENGTH} characters. Search for a part of it`,
      )
      .describe("Plain text. Case and spacing do not count."),
    trace_id: traceId.optional().describe("Default: the recent traces, newest first."),
    ...pageArguments,
  }),
  output: z.object({
    ...resultFields,
    ...unreachableField,
    traces_searched: count,
    unsearched_steps: count.optional().describe("Their input is not all stored, and may hold it."),
    matches: z.array(matchItemSchema),
    damaged_traces: z.array(serviceText).optional().describe("Not searched: their stored content fails its checks."),
    next_cursor: serviceText.nullable(),
  }),

  async run(context, args) {
    const locate = new Locator(context, args);
    const only = args.trace_id === undefined ? undefined : await locate.trace(args.trace_id);
    const pager = locate.pager("search_context", args.query);
    // Which notes apply is known only afterwards, so there is room for both.
    pager.reserve({
      ...resultHead(undefined, [noMatchNote(TRACES_IN_PAGE), UNFINISHED]),
      traces_searched: TRACES_IN_PAGE,
      unsearched_steps: TRACES_IN_PAGE * LIMITS.traceSteps,
      matches: [],
      damaged_traces: only ? undefined : [],
    });

    const search = new PageSearch(context, pager, args.query);
    if (only) await searchOne(search, pager, only);
    else await searchRecent(search, pager, context);
    const { matches, damagedTraces, tracesSearched } = search;
    return {
      ...projectHead(context.store, {}, [
        matches.length === 0 && noMatchNote(tracesSearched),
        pager.cursor !== null && UNFINISHED,
      ]),
      traces_searched: tracesSearched,
      unsearched_steps: search.unsearchedSteps || undefined,
      matches,
      damaged_traces: damagedTraces.length > 0 ? damagedTraces : undefined,
      next_cursor: pager.cursor,
    };
  },
});
