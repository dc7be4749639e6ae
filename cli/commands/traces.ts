import { type Command, InvalidArgumentError } from "commander";
import { money, whole } from "../../worker/numbers.ts";
import { Api, type Arguments } from "../api/client.ts";
import { readPage } from "../api/pages.ts";
import type { TraceList } from "../api/results.ts";
import { dim, type Lines, paint, table } from "../output/layout.ts";
import { note, present } from "../output/present.ts";
import { pairs, time } from "../output/values.ts";
import { filled, type Period, positive, queryCommand, type QueryOptions, withPeriod } from "./options.ts";

interface Options extends QueryOptions, Period {
  agent?: string;
  metadata?: Record<string, string>;
  findings?: boolean;
  limit: number;
  all?: boolean;
}

const PAGE_TRACES = 200;

function keyAndValue(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [, key, value] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
  if (key === undefined || value === undefined) throw new InvalidArgumentError("Give it as in customer=c_81.");
  return { ...earlier, [key]: value };
}

/** Asks again while that gets more traces analysed. One whose analysis fails must not hide the others. */
async function analysedPage(api: Api, args: Arguments): Promise<TraceList> {
  for (let [fewest, idle] = [Infinity, 0]; ;) {
    const page = await readPage<TraceList>(api, { path: "/traces", args });
    const waiting = page.traces.filter(({ analysis }) => analysis === "pending").length;
    [fewest, idle] = waiting < fewest ? [waiting, 0] : [fewest, idle + 1];
    if (waiting === 0 || idle === 3) return page;
  }
}

async function list(api: Api, filters: Arguments, limit: number): Promise<TraceList> {
  const traces: TraceList["traces"] = [];
  const notes = new Set<string>();
  let page: TraceList | undefined;
  do {
    const cursor = page?.next_cursor;
    page = await analysedPage(api, { ...filters, cursor, limit: Math.min(limit - traces.length, PAGE_TRACES) });
    traces.push(...page.traces);
    for (const text of page.notes ?? []) if (!/cursor|in_use/.test(text)) notes.add(text);
  } while (page.next_cursor && traces.length < limit);
  return { ...page, traces, notes: notes.size > 0 ? [...notes] : undefined };
}

const render = ({ traces }: TraceList): Lines =>
  table(traces, [
    { title: "trace", cell: (trace) => trace.trace_id },
    { title: "agent", cell: (trace) => trace.agents?.join(",") ?? trace.agent_name ?? "" },
    { title: "last active", cell: (trace) => time(trace.last_step_at ?? trace.created_at) },
    { title: "steps", cell: (trace) => whole(trace.step_count), right: true },
    { title: "tokens", cell: (trace) => whole(trace.total_tokens), right: true },
    { title: "cost", cell: (trace) => money(trace.total_cost_usd), right: true },
    {
      title: "findings",
      cell: (trace) => (trace.analysis ? dim("pending") : trace.has_anomalies ? paint("yellow", "yes") : "no"),
    },
    { title: "metadata", cell: (trace) => dim(pairs(trace.metadata)) },
  ]);

function sayWhyEmpty({ in_use: used }: TraceList, isFiltered: boolean): void {
  if (!isFiltered)
    return note("This project has no traces yet. Run an agent with the SDK, or `ctxtrail import` a file.");
  note("No trace matches.");
  if (used?.agents.length) note(`Agents in use: ${used.agents.join(", ")}.`);
  if (used?.metadata_keys.length) note(`Metadata keys in use: ${used.metadata_keys.join(", ")}.`);
}

export function addTraces(program: Command): void {
  withPeriod(queryCommand(program, "traces", "list traces, the last active first"))
    .alias("runs")
    .argument("[text]", "a trace's id or a metadata value, or part of one", filled)
    .option("--agent <name>", "only those with this agent", filled)
    .option("-m, --metadata <key=value>", "only those with this metadata (repeatable)", keyAndValue)
    .option("--findings", "only those with findings")
    .option("--no-findings", "only those with none")
    .option("-n, --limit <number>", "how many", positive, 20)
    .option("--all", "list every match")
    .action(async (query: string | undefined, options: Options) => {
      const { agent: agent_name, metadata, findings: has_anomalies, since, until } = options;
      const filters = { query, agent_name, metadata, has_anomalies, since, until };
      const result = await list(new Api(options), filters, options.all ? Infinity : options.limit);
      present(options, result, render);
      if (result.next_cursor) note("There may be more. Raise --limit, or give --all.");
      if (result.traces.length === 0 && !options.json)
        sayWhyEmpty(
          result,
          Object.values(filters).some((value) => value !== undefined),
        );
    });
}
