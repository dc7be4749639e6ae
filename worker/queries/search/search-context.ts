import * as z from "zod";
import { TextSearch } from "../../analysis/text/text-search.ts";
import { currentAnalysis } from "../../jobs/update-analysis.ts";
import { isDamage } from "../../reading/damage.ts";
import { type ListPosition, listTraces, relist } from "../../store/listing.ts";
import { findTrace } from "../../store/traces.ts";
import { plural } from "../../text.ts";
import type { Forms } from "../paging/pager.ts";
import { pageArguments, text, traceId } from "../support/arguments.ts";
import { defineQuery } from "../support/define-query.ts";
import { LIST_START, Locator } from "../support/locate.ts";
import { count, type Note, own, resultFields, resultHead } from "../support/results.ts";
import { type Match, matchSchema, searchTrace } from "./trace-search.ts";
import { field, phrase, withNextStep } from "../../phrase.ts";

const QUERY_LENGTH = 500;
const TRACES_IN_PAGE = 25;

const itemSchema = matchSchema.extend({ summary: own });

function tell({
  first_seen: first,
  last_seen: last,
  lost_at_step: lost,
  first_said: said,
  returned_by: results,
  searched_steps: part,
}: Match): string {
  const unseen = results.find((result) => !result.reached_model);
  return [
    part && `This covers only steps ${part.join(" to ")}.`,
    first && last
      ? `The model first saw it at step ${first.step_index} and last at step ${last.step_index}.`
      : part
        ? "The model did not see it there."
        : "The model never saw it.",
    lost !== undefined && `Step ${lost} goes on without it.`,
    unseen && `A tool returned it for step ${unseen.step_index}, and the model did not get it then.`,
    said &&
      said.step_index < (first?.step_index ?? Infinity) &&
      `The model itself wrote it first, at step ${said.step_index}.`,
  ]
    .filter(Boolean)
    .join(" ");
}

function matchForms(match: Match): Forms<z.output<typeof itemSchema>> {
  const bare = (place: Match["first_seen"]): Match["first_seen"] =>
    place && { step_index: place.step_index, step_id: place.step_id };
  const whole = { summary: tell(match), ...match };
  const more_results = match.returned_by.length + (match.more_results ?? 0) || undefined;
  return [
    () => whole,
    () => ({
      ...whole,
      first_seen: bare(match.first_seen),
      last_seen: bare(match.last_seen),
      first_said: undefined,
      returned_by: [],
      more_results,
    }),
  ];
}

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
    traces_searched: count,
    matches: z.array(itemSchema),
    damaged_traces: z.array(own).optional().describe("Not searched: their stored content fails its checks."),
    next_cursor: own.nullable(),
  }),

  async run(context, args) {
    const { store, budget } = context;
    const locate = new Locator(context, args);
    const only = args.trace_id === undefined ? undefined : await locate.trace(args.trace_id);
    const pager = locate.pager("search_context", args.query);
    const [activeAt = LIST_START[0], id = LIST_START[1], firstStep = 0] = pager.start;
    let after: ListPosition = [activeAt, id];
    if (!only) await relist(store);
    const traces = only
      ? [{ ...only, active_at: 0 }]
      : await listTraces(store, { labels: [], since: 0, after }, TRACES_IN_PAGE + 1);

    const notes = (searched: number, isEmpty: boolean, hasMore: boolean): Note[] => [
      isEmpty && `No request, reply or tool result holds the text, in ${plural(searched, "trace")}.`,
      hasMore && withNextStep("The search is not finished.", phrase`${field("next_cursor")} goes on.`),
    ];
    pager.frame({
      ...resultHead(undefined, notes(TRACES_IN_PAGE, true, true)),
      traces_searched: TRACES_IN_PAGE,
      matches: [],
      damaged_traces: only ? undefined : [],
    });
    const needle = new TextSearch(args.query);
    const matches: z.output<typeof itemSchema>[] = [];
    const damaged: string[] = [];
    let searched = 0;
    for (const [order, trace] of traces.entries()) {
      const from = order === 0 ? firstStep : 0;
      const stopAt = (step: number): void => pager.stopAt([...after, step]);
      if (order > 0 && (order === TRACES_IN_PAGE || budget.isSpent(store))) {
        stopAt(0);
        break;
      }
      try {
        const { match, next } = await searchTrace(context, await currentAnalysis(store, trace, budget), needle, from);
        const taken = match && pager.take(matchForms(match));
        if (taken) matches.push(taken.item);
        if (match && !taken) stopAt(from);
        else if (++searched && next !== undefined) stopAt(next);
      } catch (error) {
        // One trace that is damaged, or was erased meanwhile, must not stop the search of the others.
        if (only) throw error;
        if (await findTrace(store, trace.trace_id)) {
          if (!isDamage(error)) throw error;
          if (pager.take([() => trace.trace_id])) damaged.push(trace.trace_id);
          else stopAt(from);
        }
      }
      if (pager.cursor !== null) break;
      after = [trace.active_at, trace.id];
    }
    const head = resultHead(undefined, notes(searched, matches.length === 0, pager.cursor !== null));
    const damaged_traces = damaged.length > 0 ? damaged : undefined;
    return { ...head, traces_searched: searched, matches, damaged_traces, next_cursor: pager.cursor };
  },
});
