// The filters that `traces` and `tail` share.
import type { Command } from "commander";
import type { ArgumentsOf } from "../api/ask.ts";
import { filled, type Labels, withLabels } from "./options.ts";

export interface TraceFilters extends Labels {
  findings?: boolean;
  findingType?: string;
  problem?: string;
  feedback?: string;
}

export const withTraceFilters = (command: Command): Command =>
  withLabels(command, "those")
    .option("--findings", "only those with findings")
    .option("--no-findings", "only those with none")
    .option("--finding-type <type>", "only those with such a finding, as in truncation", filled)
    .option("--problem <id>", "only those with this problem, from `ctxtrail problems`", filled)
    .option("--feedback <kind>", "only those with negative, positive or any feedback", filled);

export const traceFiltersOf = (options: TraceFilters): ArgumentsOf<"list_traces"> => ({
  agent_name: options.agent,
  version: options.version,
  metadata: options.metadata,
  has_anomalies: options.findings,
  finding_type: options.findingType,
  problem_id: options.problem,
  feedback: options.feedback,
});
