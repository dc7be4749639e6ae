import type { Command } from "commander";
import { plural } from "../../worker/numbers.ts";
import type { ResultOf } from "../../worker/queries/registry.ts";
import { searchLimits } from "../../worker/analysis/text/search-limits.ts";
import { askForPage } from "../api/ask.ts";
import { Api } from "../api/client.ts";
import { findTraceId } from "../api/trace-name.ts";
import { bold, dim, hanging, type Lines } from "../output/layout.ts";
import { note, present, type Shown } from "../output/present.ts";
import { inert } from "../terminal.ts";
import { filled, positive, queryCommand, type QueryOptions, TRACE } from "./options.ts";

type SearchResult = ResultOf<"search_context">;
type Match = Shown<"search_context">["matches"][number];

async function search(api: Api, query: string, traceId: string | undefined, recent: number): Promise<SearchResult> {
  const matches: SearchResult["matches"] = [];
  const damaged: string[] = [];
  let searched = 0;
  let unsearchedSteps = 0;
  let page: SearchResult | undefined;
  do {
    const args = { query, trace_id: traceId, cursor: page?.next_cursor };
    page = await askForPage(api, "search_context", args);
    matches.push(...page.matches);
    damaged.push(...(page.damaged_traces ?? []));
    searched += page.traces_searched;
    unsearchedSteps += page.unsearched_steps ?? 0;
  } while (page.next_cursor && (traceId !== undefined || searched < recent));
  return {
    ...page,
    notes: undefined,
    matches,
    traces_searched: traceId === undefined ? searched : 1,
    unsearched_steps: unsearchedSteps || undefined,
    damaged_traces: damaged.length > 0 ? damaged : undefined,
  };
}

const occurrence = (label: string, step: number, where: string | undefined, snippet = ""): string =>
  hanging(`  ${dim(label.padEnd(8))}  step ${step}  `, `${where ? `${dim(inert(where))}  ` : ""}${inert(snippet)}`);

function renderMatch(match: Match): Lines {
  const { first_seen: first, last_seen: last, first_said: said, more_results: more } = match;
  const places = { said, first, last: last?.step_index === first?.step_index ? undefined : last };
  return [
    bold(match.trace_id),
    hanging("  ", match.summary),
    match.returned_by.map(({ step_index: step, tool, snippet }) => occurrence("returned", step, tool, snippet)),
    more !== undefined && dim(`  and by ${plural(more, "more tool call")}`),
    Object.entries(places).map(([label, at]) => (at ? occurrence(label, at.step_index, at.path, at.snippet) : false)),
  ];
}

export function addSearch(program: Command): void {
  queryCommand(program, "search", "find when the model first and last saw a text")
    .argument("<text>", "case and spacing do not count", filled)
    .argument("[trace]", `${TRACE} (default: the recent traces)`)
    .option("--recent <number>", "search at least this many traces, if there are", positive, 100)
    .action(async (text: string, name: string | undefined, options: QueryOptions & { recent: number }) => {
      const api = new Api(options);
      const traceId = name === undefined ? undefined : await findTraceId(api, name);
      const result = await search(api, text, traceId, options.recent);
      present(options, result, ({ matches }) => matches.map((match, at) => [at > 0 && "", renderMatch(match)]));
      const searched = plural(result.traces_searched, "trace");
      if (result.matches.length === 0) note(`No stored request, reply or tool result holds the text, in ${searched}.`);
      for (const limit of searchLimits(result)) note(limit);
      if (result.next_cursor) note(`Only the newest ${searched} were searched. Raise --recent for more.`);
    });
}
