// Follows a project by listing its recent traces again and again, and printing the rows that have changed.
import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import { LRUCache } from "lru-cache";
import { atLeast, money, plural, whole } from "../../worker/numbers.ts";
import type { ResultOf } from "../../worker/queries/registry.ts";
import { type ArgumentsOf, askOnce } from "../api/ask.ts";
import { Api } from "../api/client.ts";
import { dim, facts, paint } from "../output/layout.ts";
import { note, printable } from "../output/present.ts";
import { findingsCell } from "../output/trace-row.ts";
import { time } from "../output/values.ts";
import { inert, UserError } from "../terminal.ts";
import { positive, remoteCommand, type QueryOptions, timeOrAge } from "./options.ts";
import { type TraceFilters, traceFiltersOf, withTraceFilters } from "./trace-filters.ts";

type Trace = ResultOf<"list_traces">["traces"][number];

interface Options extends QueryOptions, TraceFilters {
  since?: string;
  interval: number;
}

interface Change extends Trace {
  change: "new" | "updated";
  new_findings?: string[];
  withdrawn_findings?: string[];
}

/** Traces are listed by when their last step began, and a step arrives only after it has ended. */
const LATE_ARRIVAL_MS = 10 * 60_000;
const PAGE = { limit: 200, max_bytes: 2 ** 20 };
const MOST_LISTED = 1000;
const REMEMBERED_TRACES = 50_000;

interface Listing {
  /** The last active first. */
  traces: Trace[];
  unreachable: string[];
  isCut: boolean;
}

async function listRecent(api: Api, filters: ArgumentsOf<"list_traces">): Promise<Listing> {
  const traces: Trace[] = [];
  const unreachable = new Set<string>();
  let cursor: string | undefined;
  do {
    const page = await askOnce(api, "list_traces", { ...filters, ...PAGE, cursor });
    traces.push(...page.traces);
    for (const database of page.unreachable_databases ?? []) unreachable.add(database);
    cursor = page.next_cursor ?? undefined;
  } while (cursor && traces.length < MOST_LISTED);
  return { traces, unreachable: [...unreachable], isCut: cursor !== undefined };
}

function missingFrom(all: string[] = [], others: string[] = []): string[] | undefined {
  const missing = all.filter((each) => !others.includes(each));
  return missing.length > 0 ? missing : undefined;
}

/** Undefined if a line for `trace` would say nothing new. */
function changeOf(trace: Trace, before: Trace | undefined): Change | undefined {
  const added = missingFrom(trace.findings, before?.findings);
  const withdrawn = missingFrom(before?.findings, trace.findings);
  const hasGrown = trace.step_count !== before?.step_count;
  // A trace waits for analysis again after any record, and its findings are out of date until that is done.
  if (trace.analysis === "pending" && !hasGrown) return undefined;
  if (!hasGrown && !added && !withdrawn && before.analysis === trace.analysis) return undefined;
  return { change: before ? "updated" : "new", ...trace, new_findings: added, withdrawn_findings: withdrawn };
}

function lineOf(change: Change): string {
  const shown = printable(change);
  const isUpdate = shown.change === "updated";
  return `${dim(time(shown.last_step_at ?? shown.created_at))}  ${facts(
    shown.trace_id,
    shown.agents?.join(",") ?? shown.agent_name ?? undefined,
    plural(shown.step_count, "step"),
    shown.total_cost_usd !== null && atLeast(money(shown.total_cost_usd), shown.steps_without_cost),
    findingsCell(shown, "no findings"),
    isUpdate && shown.new_findings && paint("red", `new: ${shown.new_findings.join(",")}`),
    shown.withdrawn_findings && paint("green", `withdrawn: ${shown.withdrawn_findings.join(",")}`),
  )}`;
}

function shortfallOf({ unreachable, isCut }: Listing): string | undefined {
  if (unreachable.length > 0) return `Traces are missing while a database does not answer: ${unreachable.join(", ")}.`;
  return isCut ? `Only the ${whole(MOST_LISTED)} last active traces are followed. Give a filter.` : undefined;
}

/** A restart or an outage ends. A key that is refused, or a project that is gone, does not come back. */
const isTemporary = (error: unknown): error is UserError =>
  error instanceof UserError && [undefined, "unavailable", "rate_limited", "internal"].includes(error.cause as string);

async function tail(options: Options): Promise<never> {
  const api = new Api(options);
  const printed = new LRUCache<string, Trace>({ max: REMEMBERED_TRACES });
  let since = options.since ?? new Date(Date.now() - LATE_ARRIVAL_MS).toISOString();

  /** Gives what the user should know of this round, if anything. */
  async function printChanges(): Promise<string | undefined> {
    const startedAt = Date.now();
    const listing = await listRecent(api, { ...traceFiltersOf(options), since });
    for (const trace of listing.traces.toReversed()) {
      const change = changeOf(trace, printed.get(trace.trace_id));
      if (!change) continue;
      printed.set(trace.trace_id, trace);
      console.log(options.json ? inert(JSON.stringify(change)) : lineOf(change));
    }
    // What a database missed is listed once it answers again. A --since that is later than the window stays as it is.
    const windowStart = startedAt - LATE_ARRIVAL_MS;
    const isWindowLater = !(Date.parse(since) > windowStart);
    if (listing.unreachable.length === 0 && isWindowLater) since = new Date(windowStart).toISOString();
    return shortfallOf(listing);
  }

  process.once("SIGINT", () => process.exit(0));
  // A failure of the first round is more likely a wrong address than an outage, so it ends the command.
  let warning = await printChanges();
  note(warning ?? "Following new traces and findings. Ctrl-C stops.");
  while (true) {
    await sleep(options.interval * 1000);
    const previous = warning;
    warning = await printChanges().catch((error: unknown) => {
      if (isTemporary(error)) return `${error.message} Still trying.`;
      throw error;
    });
    if (warning !== previous) note(warning ?? "Following every trace again.");
  }
}

export function addTail(program: Command): void {
  withTraceFilters(remoteCommand(program, "tail", "follow traces and their findings as they come"))
    .option("--since <time>", "start with those active since an ISO time or an age (default: 10m)", timeOrAge)
    .option("--interval <seconds>", "between two looks", positive, 2)
    .option("--json", "print a line of JSON for each change")
    .action(tail);
}
