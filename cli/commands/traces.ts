import type { Command } from "commander";
import { AT_LEAST_NOTE, atLeast, hasPartialTotal, money, whole } from "../../worker/numbers.ts";
import { apiName, wordFor, type Words } from "../../worker/phrase.ts";
import type { ResultOf } from "../../worker/queries/registry.ts";
import { type ArgumentsOf, askForPage } from "../api/ask.ts";
import { Api } from "../api/client.ts";
import { referencesIn } from "../api/phrases.ts";
import { dim, type Lines, table } from "../output/layout.ts";
import { note, present, type Shown } from "../output/present.ts";
import { feedbackCell, findingsCell } from "../output/trace-row.ts";
import { pairs, time } from "../output/values.ts";
import { filled, type Period, positive, queryCommand, type QueryOptions, timeOrAge, withPeriod } from "./options.ts";
import { type TraceFilters, traceFiltersOf, withTraceFilters } from "./trace-filters.ts";

type TraceList = ResultOf<"list_traces">;
type Filters = ArgumentsOf<"list_traces">;

interface Options extends QueryOptions, Period, TraceFilters {
  startedBefore?: string;
  limit: number;
  all?: boolean;
}

const PAGE_TRACES = 200;
const CALLS_WITHOUT_PROGRESS = 3;

/** Asks again while that gets more traces analysed. One whose analysis fails must not hide the others. */
async function analysedPage(api: Api, args: Filters): Promise<TraceList> {
  let fewestPending = Infinity;
  let callsWithoutProgress = 0;
  while (true) {
    const page = await askForPage(api, "list_traces", args);
    const pending = page.traces.filter(({ analysis }) => analysis === "pending").length;
    callsWithoutProgress = pending < fewestPending ? 0 : callsWithoutProgress + 1;
    fewestPending = Math.min(fewestPending, pending);
    if (pending === 0 || callsWithoutProgress === CALLS_WITHOUT_PROGRESS) return page;
  }
}

/** A note that points to the cursor or to `in_use` is true of one page. The command says both of the whole list. */
const isAboutOnePage = (words: Words): boolean =>
  referencesIn(words).some((reference) => ["cursor", "next_cursor", "in_use"].includes(apiName(reference)));

async function list(api: Api, filters: Filters, limit: number): Promise<TraceList> {
  const traces: TraceList["traces"] = [];
  // By their text, since every page may repeat one.
  const notes = new Map<string, Words>();
  let page: TraceList | undefined;
  do {
    const cursor = page?.next_cursor;
    page = await analysedPage(api, { ...filters, cursor, limit: Math.min(limit - traces.length, PAGE_TRACES) });
    traces.push(...page.traces);
    for (const words of page.notes ?? []) {
      if (!isAboutOnePage(words)) notes.set(wordFor(words, apiName), words);
    }
  } while (page.next_cursor && traces.length < limit);
  return { ...page, traces, notes: notes.size > 0 ? [...notes.values()] : undefined };
}

const render = ({ traces }: Shown<"list_traces">): Lines =>
  table(traces, [
    { title: "trace", cell: (trace) => trace.trace_id },
    { title: "agent", cell: (trace) => trace.agents?.join(",") ?? trace.agent_name ?? "" },
    { title: "last active", cell: (trace) => time(trace.last_step_at ?? trace.created_at) },
    { title: "steps", cell: (trace) => whole(trace.step_count), right: true },
    { title: "tokens", cell: (trace) => atLeast(whole(trace.total_tokens), trace.steps_without_usage), right: true },
    { title: "cost", cell: (trace) => atLeast(money(trace.total_cost_usd), trace.steps_without_cost), right: true },
    { title: "findings", cell: (trace) => findingsCell(trace) },
    { title: "feedback", cell: (trace) => feedbackCell(trace) },
    { title: "metadata", cell: (trace) => dim(pairs(trace.metadata)) },
  ]);

function sayWhyEmpty({ in_use: used }: TraceList, filters: Filters): void {
  const isFiltered = Object.values(filters).some((value) => value !== undefined);
  if (!isFiltered)
    return note("This project has no traces yet. Run an agent with the SDK, or `ctxtrail import` a file.");
  note("No trace matches.");
  if (filters.problem_id !== undefined)
    note("`ctxtrail problems` gives the ids. No trace is listed under a tool that is never called.");
  if (used?.agents.length) note(`Agents in use: ${used.agents.join(", ")}.`);
  if (used?.metadata_keys.length) note(`Metadata keys in use: ${used.metadata_keys.join(", ")}.`);
}

export function addTraces(program: Command): void {
  withTraceFilters(withPeriod(queryCommand(program, "traces", "list traces, the last active first")))
    .alias("runs")
    .argument("[text]", "a trace's id or a metadata value, or part of one", filled)
    .option("--started-before <time>", "only those that began by then", timeOrAge)
    .option("-n, --limit <number>", "how many", positive, 20)
    .option("--all", "list every match")
    .action(async (query: string | undefined, options: Options) => {
      const { since, until, startedBefore } = options;
      const filters = { query, since, until, started_before: startedBefore, ...traceFiltersOf(options) };
      const result = await list(new Api(options), filters, options.all ? Infinity : options.limit);
      present(options, result, render);
      if (result.traces.some(hasPartialTotal) && !options.json) note(AT_LEAST_NOTE);
      if (result.next_cursor) note("There may be more. Raise --limit, or give --all.");
      if (result.traces.length === 0 && !options.json) sayWhyEmpty(result, filters);
    });
}
