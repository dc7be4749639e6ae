// Applies the rules that a caller gave to a trace.
import { becauseOf, type Coverage, coverageOf } from "../coverage/coverage.ts";
import type { FindingType } from "../findings/catalogue.ts";
import type { Finding } from "../findings/finding.ts";
import { findingsOf } from "../findings/fold.ts";
import { isHarmful, type Severity } from "../findings/severity.ts";
import type { TraceAnalysis } from "../summary/trace-summary.ts";
import { noDeadSchemas, noFindings, noSeverity, noTaggedEviction, stablePrefix } from "./finding-rules.ts";
import { type Assertion, type CheckedTrace, judge, type RuleOutcome } from "./rule.ts";
import { maxContext, maxContextShare, maxCost, maxGrowth, maxGrowthShare } from "./size-rules.ts";

export interface Rules {
  max_context?: number;
  max_context_pct?: number;
  context_window?: number;
  max_growth?: number;
  max_growth_pct?: number;
  max_cost_usd?: number;
  require_stable_prefix?: boolean;
  no_dead_schemas?: boolean;
  no_tagged_eviction?: boolean;
  no_findings?: FindingType[];
  fail_on_severity?: Severity;
}

/** A finding and its consequences. What follows from something harmless is harmless too. */
const withConsequences = (finding: Finding): Finding[] => [
  finding,
  ...finding.consequences.map((each): Finding => (isHarmful(finding) ? each : { ...each, severity: "info" })),
];

function traceToCheck(analysis: TraceAnalysis & { pending?: boolean }, agentName: string | undefined): CheckedTrace {
  const isChecked = ({ agent }: { agent?: string }): boolean =>
    agentName === undefined || agent?.toLowerCase() === agentName.toLowerCase();
  return {
    summaries: analysis.summaries,
    steps: analysis.summaries.map((step, index) => ({ ...step, index })).filter(isChecked),
    coverage: coverageOf(analysis, isChecked),
    findings: findingsOf(analysis).filter(isChecked).flatMap(withConsequences),
  };
}

/** The outcome of each rule that was given, with its name. */
function* applyRules(trace: CheckedTrace, rules: Rules): Generator<[keyof Rules, RuleOutcome]> {
  if (rules.max_context !== undefined) yield ["max_context", maxContext(trace, rules.max_context)];
  if (rules.max_context_pct !== undefined) {
    yield ["max_context_pct", maxContextShare(trace, rules.max_context_pct, rules.context_window)];
  }
  if (rules.max_growth !== undefined) yield ["max_growth", maxGrowth(trace, rules.max_growth)];
  if (rules.max_growth_pct !== undefined) yield ["max_growth_pct", maxGrowthShare(trace, rules.max_growth_pct)];
  if (rules.max_cost_usd !== undefined) yield ["max_cost_usd", maxCost(trace, rules.max_cost_usd)];
  if (rules.require_stable_prefix) yield ["require_stable_prefix", stablePrefix(trace)];
  if (rules.no_dead_schemas) yield ["no_dead_schemas", noDeadSchemas(trace)];
  if (rules.no_tagged_eviction) yield ["no_tagged_eviction", noTaggedEviction(trace)];
  if (rules.no_findings) yield ["no_findings", noFindings(trace, rules.no_findings)];
  if (rules.fail_on_severity) yield ["fail_on_severity", noSeverity(trace, rules.fail_on_severity)];
}

/** `agent` keeps to one agent's steps, in the verdicts and in the coverage. */
export function checkRules(
  analysis: TraceAnalysis & { pending?: boolean },
  rules: Rules,
  agent: string | undefined,
): { assertions: Assertion[]; coverage: Coverage } {
  const trace = traceToCheck(analysis, agent);
  const { coverage } = trace;
  // No rule can be measured on a trace that is known to be incomplete.
  const ofEveryRule = becauseOf(coverage, ["analysis_pending", "no_steps", "records_lost"]);
  const assertions = [...applyRules(trace, rules)].map(([name, outcome]) => {
    const needed = new Set([...ofEveryRule, ...(outcome.blindSpots ?? [])]);
    return judge(name, { ...outcome, blindSpots: coverage.filter((spot) => needed.has(spot)) });
  });
  return { assertions, coverage };
}
