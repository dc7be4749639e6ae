import type { Command } from "commander";
import { Api } from "../api/client.ts";
import { type ArgumentsOf, ask } from "../api/ask.ts";
import { findTraceId } from "../api/trace-name.ts";
import { reportCheck, traceReport } from "../output/check.ts";
import { resolveSource, SOURCE } from "../snapshot-source.ts";
import { UsageError } from "../terminal.ts";
import { addReleaseOptions, checkRelease, type ReleaseOptions, releaseFlagIn } from "./check-release.ts";
import { filled, listed, queryCommand, type QueryOptions, repeated, TRACE } from "./options.ts";

interface Options extends QueryOptions {
  session?: string;
  exact?: boolean;
  agent?: string;
  maxContext?: string;
  maxContextPct?: string;
  contextWindow?: string;
  maxGrowth?: string;
  maxGrowthPct?: string;
  maxCostUsd?: string;
  requireStablePrefix?: boolean;
  // Commander reads --no-x as x, which is true unless the flag is given.
  deadSchemas: boolean;
  taggedEviction: boolean;
  findings: true | string[];
  failOnSeverity?: string;
  baseline?: string;
  failOn?: string[];
  ignore?: string[];
}

const rulesOf = (options: Options): ArgumentsOf<"check_trace"> => ({
  max_context: options.maxContext,
  max_context_pct: options.maxContextPct,
  context_window: options.contextWindow,
  max_growth: options.maxGrowth,
  max_growth_pct: options.maxGrowthPct,
  max_cost_usd: options.maxCostUsd,
  require_stable_prefix: options.requireStablePrefix,
  no_dead_schemas: !options.deadSchemas || undefined,
  no_tagged_eviction: !options.taggedEviction || undefined,
  no_findings: options.findings === true ? undefined : options.findings,
  fail_on_severity: options.failOnSeverity,
  fail_on: options.failOn,
  ignore_paths: options.ignore,
});

async function checkTrace(name: string | undefined, options: Options): Promise<void> {
  const { session, baseline, agent, exact } = options;
  const rules = rulesOf(options);
  if (name !== undefined && session !== undefined)
    throw new UsageError("The trace is named twice. Leave --session out.");
  if ([...Object.values(rules), baseline].every((rule) => rule === undefined))
    throw new UsageError("No rule was given. Give one, such as --max-context 50000 or --fail-on-severity medium.");

  const api = new Api(options);
  const named = name ?? session ?? "latest";
  if (exact && named === "") throw new UsageError("The name of the trace is empty. Give its id.");
  // The service takes only whole ids.
  const traceId = exact ? named : await findTraceId(api, named);
  const source = baseline === undefined ? undefined : await resolveSource(api, baseline, exact);
  const report = await ask(api, "check_trace", {
    trace_id: traceId,
    exact,
    ...rules,
    agent_name: agent,
    baseline: source?.snapshot,
    baseline_id: source?.traceId,
  });
  reportCheck(options, report, traceReport);
}

/** The options say which check is meant. One of the other check would have no effect, so it is refused. */
function check(name: string | undefined, options: Options & ReleaseOptions): Promise<void> {
  const releaseFlag = releaseFlagIn(options);
  if (releaseFlag === undefined) return checkTrace(name, options);
  const aboutOneTrace = [name, options.session, options.exact, options.baseline, ...Object.values(rulesOf(options))];
  if (aboutOneTrace.some((given) => given !== undefined))
    throw new UsageError(
      `${releaseFlag} compares releases or periods, so it cannot go with a trace or a rule for one. Run two checks.`,
    );
  return checkRelease(options);
}

export function addCheck(program: Command): void {
  const command = queryCommand(program, "check", "hold a run to budgets, or a release to the one before, for CI")
    .argument("[trace]", `${TRACE}, which is the default`)
    .option("--session <trace>", "ctxdiff's way to name the trace")
    .option("--exact", "take a trace only by its whole id, so that a run which was never sent fails")
    .option("--agent <name>", "only this agent's steps")
    .optionsGroup("Rules for one trace:")
    .option("--max-context <tokens>", "in any step's input")
    .option("--max-context-pct <percent>", "of the model's window")
    .option("--context-window <tokens>", "for --max-context-pct, in place of the model's")
    .option("--max-growth <tokens>", "from a step to the one that continues it")
    .option("--max-growth-pct <percent>", "likewise")
    .option("--max-cost-usd <dollars>", "for the whole run")
    .option("--require-stable-prefix", "the cacheable prefix never changes")
    .option("--no-dead-schemas", "every tool that is offered is called")
    .option("--no-tagged-eviction", "tagged content stays in the context")
    .option("--no-findings <types>", "none of these, such as truncation,dropped_message", listed)
    .option("--fail-on-severity <severity>", "no finding is this grave: high, medium, low or info")
    .option("--baseline <source>", `the tool calls match ${SOURCE}`, filled)
    .option("--fail-on <statuses>", "which differences from the baseline fail", listed)
    .option("--ignore <path>", "leave a part out of that comparison (repeatable)", repeated);
  addReleaseOptions(command);
  command
    .addHelpText("after", "\nIt exits with 0 if every rule passes, 2 if it is called wrongly, and otherwise 1.")
    .action(check);
}
