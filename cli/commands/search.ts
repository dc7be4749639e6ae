import type { Command } from "commander";
import { plural } from "../../worker/numbers.ts";
import type { ResultOf } from "../../worker/queries/registry.ts";
import { searchLimits } from "../../worker/analysis/text/search-limits.ts";
import { type ArgumentsOf, askForPage } from "../api/ask.ts";
import { Api } from "../api/client.ts";
import { findTraceId } from "../api/trace-name.ts";
import { bold, dim, hanging, type Lines } from "../output/layout.ts";
import { note, present, type Shown } from "../output/present.ts";
import { progress } from "../output/progress.ts";
import { inert } from "../terminal.ts";
import {
  filled,
  keyAndValue,
  type Period,
  positive,
  queryCommand,
  type QueryOptions,
  TRACE,
  withPeriod,
} from "./options.ts";

type SearchResult = ResultOf<"search_context">;
type Match = Shown<"search_context">["matches"][number];

interface Options extends QueryOptions, Period {
  agent?: string;
  metadata?: Record<string, string>;
  recent?: number;
}

/** Joins the pages into one answer. It stops early once `recent` traces are searched. */
async function search(api: Api, args: ArgumentsOf<"search_context">, recent = Infinity): Promise<SearchResult> {
  const isOneTrace = args.trace_id !== undefined;
  const matches: SearchResult["matches"] = [];
  const damaged: string[] = [];
  const unreachable = new Set<string>();
  let searched = 0;
  let unsearchedSteps = 0;
  let page: SearchResult | undefined;
  try {
    do {
      page = await askForPage(api, "search_context", { ...args, cursor: page?.next_cursor });
      matches.push(...page.matches);
      damaged.push(...(page.damaged_traces ?? []));
      for (const binding of page.unreachable_databases ?? []) unreachable.add(binding);
      searched = isOneTrace ? 1 : searched + page.traces_searched;
      unsearchedSteps += page.unsearched_steps ?? 0;
      progress.show(`Searched ${plural(searched, "trace")}, found in ${matches.length}…`);
    } while (page.next_cursor && (isOneTrace || searched < recent));
  } finally {
    progress.clear();
  }
  return {
    ...page,
    notes: undefined,
    matches,
    traces_searched: searched,
    unsearched_steps: unsearchedSteps || undefined,
    damaged_traces: damaged.length > 0 ? damaged : undefined,
    unreachable_databases: unreachable.size > 0 ? [...unreachable].sort() : undefined,
  };
}

const occurrence = (label: string, step: number, where: string | undefined, snippet = ""): string =>
  hanging(`  ${dim(label.padEnd(8))}  step ${step}  `, `${where ? `${dim(inert(where))}  ` : ""}${inert(snippet)}`);

function renderMatch(match: Match): Lines {
  const { first_seen: first, last_seen: last, first_said: said, first_error: error, more_results: more } = match;
  const places = { said, error, first, last: last?.step_index === first?.step_index ? undefined : last };
  return [
    bold(match.trace_id),
    hanging("  ", match.summary),
    match.returned_by.map(({ step_index: step, tool, snippet }) => occurrence("returned", step, tool, snippet)),
    more !== undefined && dim(`  and by ${plural(more, "more tool call")}`),
    Object.entries(places).map(([label, at]) => (at ? occurrence(label, at.step_index, at.path, at.snippet) : false)),
  ];
}

export function addSearch(program: Command): void {
  withPeriod(queryCommand(program, "search", "find when the model first and last saw a text"))
    .argument("<text>", "case and spacing do not count", filled)
    .argument("[trace]", `${TRACE} (default: all, the newest first)`)
    .option("--agent <name>", "only in traces with this agent", filled)
    .option("-m, --metadata <key=value>", "only in traces with this metadata (repeatable)", keyAndValue)
    .option("--recent <number>", "stop once at least this many traces are searched", positive)
    .action(async (query: string, name: string | undefined, options: Options) => {
      const api = new Api(options);
      const trace_id = name === undefined ? undefined : await findTraceId(api, name);
      const { agent: agent_name, metadata, since, until } = options;
      const result = await search(api, { query, trace_id, agent_name, metadata, since, until }, options.recent);
      present(options, result, ({ matches }) => matches.map((match, at) => [at > 0 && "", renderMatch(match)]));
      const searched = plural(result.traces_searched, "trace");
      if (result.matches.length === 0)
        note(`No stored request, reply, error or tool result holds the text, in ${searched}.`);
      for (const limit of searchLimits(result)) note(limit);
      if (result.next_cursor) note(`Only the newest ${searched} were searched. Raise --recent for more.`);
    });
}
