// The part of `check` that judges a release or a period against another.
import type { Command } from "commander";
import { type ArgumentsOf, ask } from "../api/ask.ts";
import { Api } from "../api/client.ts";
import { flagFor } from "../api/vocabulary.ts";
import { releaseReport, reportCheck } from "../output/check.ts";
import { filled, keyAndValue, type QueryOptions, type Scope, scopeOf, timeOrAge, withPeriod } from "./options.ts";

export interface ReleaseOptions extends QueryOptions, Scope {
  baselineVersion?: string;
  baselineSince?: string;
  baselineUntil?: string;
  minTraces?: string;
  maxFindingsRise?: string;
  maxFailuresRise?: string;
  maxCostRisePct?: string;
  maxLatencyRisePct?: string;
  failOnNewProblems?: string;
}

const argumentsOf = (options: ReleaseOptions): ArgumentsOf<"check_release"> => ({
  ...scopeOf(options),
  baseline_version: options.baselineVersion,
  baseline_since: options.baselineSince,
  baseline_until: options.baselineUntil,
  min_traces: options.minTraces,
  max_findings_rise: options.maxFindingsRise,
  max_failures_rise: options.maxFailuresRise,
  max_cost_rise_pct: options.maxCostRisePct,
  max_latency_rise_pct: options.maxLatencyRisePct,
  fail_on_new_problems: options.failOnNewProblems,
});

/** The first option given that only this check has. */
export function releaseFlagIn(options: ReleaseOptions): string | undefined {
  const given = Object.entries(argumentsOf({ ...options, agent: undefined })).find(([, value]) => value !== undefined);
  return given && flagFor(given[0]);
}

export async function checkRelease(options: ReleaseOptions): Promise<void> {
  reportCheck(options, await ask(new Api(options), "check_release", argumentsOf(options)), releaseReport);
}

export function addReleaseOptions(command: Command): void {
  command
    .optionsGroup("A release or a period, in place of a trace:")
    .option("--version <release>", "the candidate", filled);
  withPeriod(command, "its steps")
    .option("--baseline-version <release>", "what it is held to", filled)
    .option("--baseline-since <time>", "the baseline's own period", timeOrAge)
    .option("--baseline-until <time>", "its end", timeOrAge)
    .option("-m, --metadata <key=value>", "only steps with this metadata, on both sides (repeatable)", keyAndValue)
    .option("--min-traces <number>", "with fewer on a side, the check fails as unmeasured (default: 20)")
    .optionsGroup("Rules for those, which let a rise pass that is within chance:")
    .option("--max-findings-rise <points>", "of the percentage of traces with findings")
    .option("--max-failures-rise <points>", "of the percentage of calls that failed")
    .option("--max-cost-rise-pct <percent>", "of the cost per trace")
    .option("--max-latency-rise-pct <percent>", "of the time in model calls per trace")
    .option("--fail-on-new-problems <severity>", "no problem this grave is new: high, medium or low");
}
