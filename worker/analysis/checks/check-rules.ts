// Rules that a trace must meet. What cannot be measured fails, and a pass with nothing to check says so.
import { formatNumber, plural } from "../../text.ts";
import { describeChange } from "../cache/wording.ts";
import type { FindingType } from "../findings/catalogue.ts";
import { detailOf, type Finding } from "../findings/finding.ts";
import { findingsOf } from "../findings/fold.ts";
import { SEVERITIES, type Severity } from "../findings/severity.ts";
import { advancesConversation } from "../lineage/relation.ts";
import { sideCallsOf } from "../lineage/side-calls.ts";
import { hasFailed } from "../summary/step-state.ts";
import { estimatedInput, type StepSummary } from "../summary/step-summary.ts";
import type { TraceAnalysis } from "../summary/trace-summary.ts";
import { dollarsOf } from "../tokens/sums.ts";

export const RESULTS = ["passed", "vacuous", "failed", "unmeasured"] as const;

export interface Assertion {
  name: string;
  result: (typeof RESULTS)[number];
  summary: string;
  details: string[];
}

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

type Step = StepSummary & { index: number };

/** What a rule found: each line is one violation, or one thing that could not be measured. */
interface Outcome {
  over: string[];
  unknown?: string[];
  /** Why there was nothing to check. */
  empty?: string | false;
  passed: string;
}

function judge(name: string, { over, unknown = [], empty, passed }: Outcome): Assertion {
  const more = (lines: string[]): string => (lines.length > 1 ? ` And ${formatNumber(lines.length - 1)} more.` : "");
  if (over.length > 0) return { name, result: "failed", summary: over[0] + more(over), details: [...over, ...unknown] };
  if (unknown.length > 0)
    return { name, result: "unmeasured", summary: `Unmeasured. ${unknown[0]}${more(unknown)}`, details: unknown };
  return {
    name,
    result: empty ? "vacuous" : "passed",
    summary: empty ? `Nothing to check: ${empty}.` : passed,
    details: [],
  };
}

/** Undefined if part of the input cannot be estimated. */
const estimateOf = (step: StepSummary): number | undefined =>
  step.unparsed || step.unmeasured || step.hasHeldContext ? undefined : estimatedInput(step);

const sizeOf = (step: StepSummary): number | undefined => step.usage.prompt ?? estimateOf(step);
const about = (...steps: StepSummary[]): string =>
  steps.some(({ usage }) => usage.prompt === null) ? "an estimated " : "";
const unsized = ({ index }: Step): string =>
  `Step ${index} reported no usage, and holds input that cannot be estimated.`;

/** Each reading is a value and the words for it, or the reason why there is none. */
function limit(
  readings: ([value: number, words: string] | string)[],
  most: number,
  unit: string,
  empty: string,
): Outcome {
  const known = readings.filter((each) => typeof each !== "string");
  const [peak] = known.toSorted((a, b) => b[0] - a[0]);
  return {
    over: known.flatMap(([value, words]) =>
      value > most ? `${words}, over the limit of ${formatNumber(most)}${unit}.` : [],
    ),
    unknown: readings.filter((each) => typeof each === "string"),
    empty: !peak && empty,
    passed: `${peak?.[1]}, the most of any.`,
  };
}

const tenths = (part: number, whole: number): number => Math.round((1000 * part) / whole) / 10;
const NO_PAIRS = "no step continues another";

function sizeRules(rules: Rules, steps: Step[], all: StepSummary[]): [string, Outcome | undefined][] {
  const { max_context, max_context_pct, max_growth, max_growth_pct } = rules;
  const retried = new Set(all.map(({ parent }) => parent));
  const sizes = (read: (step: Step, size: number) => [number, string] | string): ([number, string] | string)[] =>
    steps.map((step) => (sizeOf(step) === undefined ? unsized(step) : read(step, sizeOf(step)!)));
  const growths = (
    read: (growth: number, base: number, lead: string) => [number, string][],
  ): ([number, string] | string)[] =>
    steps.flatMap((step): ([number, string] | string)[] => {
      if (step.unparsed) return [`Step ${step.index} could not be analysed, so the step that it continues is unknown.`];
      // A call that failed is measured by the retry that reported its size.
      if (hasFailed(step) && retried.has(step.index)) return [];
      let first: StepSummary = step;
      while (first.parent !== undefined && hasFailed(all[first.parent]!)) first = all[first.parent]!;
      if (!advancesConversation(first)) return [];
      const parent = all[first.parent!]!;
      // A count and an estimate differ by more than many steps grow.
      const [was, now] = [parent, step].map(about(parent, step) ? estimateOf : sizeOf);
      if (was === undefined || now === undefined)
        return [`Step ${step.index} or the step that it continues has no known size.`];
      return read(now - was, was, `Step ${step.index} grew by ${about(parent, step)}`);
    });
  const share = (step: Step, size: number): [number, string] | string => {
    const window = rules.context_window ?? step.window;
    if (!window) return `The model of step ${step.index} has no known window. Give context_window.`;
    return [(100 * size) / window, `Step ${step.index} fills ${about(step)}${tenths(size, window)}% of its window`];
  };
  const when = (most: number | undefined, check: (most: number) => Outcome): Outcome | undefined =>
    most === undefined ? undefined : check(most);
  return [
    [
      "max_context",
      when(max_context, (most) =>
        limit(
          sizes((step, size) => [size, `Step ${step.index} has ${about(step)}${plural(size, "token")}`]),
          most,
          "",
          "",
        ),
      ),
    ],
    ["max_context_pct", when(max_context_pct, (most) => limit(sizes(share), most, "%", ""))],
    [
      "max_growth",
      when(max_growth, (most) =>
        limit(
          growths((growth, _base, lead) => [[growth, lead + plural(growth, "token")]]),
          most,
          "",
          NO_PAIRS,
        ),
      ),
    ],
    [
      "max_growth_pct",
      when(max_growth_pct, (most) =>
        limit(
          growths((growth, base, lead) =>
            base > 0 ? [[tenths(growth, base), `${lead}${tenths(growth, base)}%`]] : [],
          ),
          most,
          "%",
          NO_PAIRS,
        ),
      ),
    ],
  ];
}

function cost(steps: Step[], most: number): Outcome {
  const total = Number(steps.reduce((sum, step) => sum + (dollarsOf(step) ?? 0), 0).toFixed(9));
  const doubt = ({ status = 0, state, usage, cost: price }: Step): string | false =>
    status < 400 &&
    (usage.prompt === null
      ? "reported no usage"
      : state !== "ok"
        ? "did not finish, so its usage is partial"
        : !price && "has a model with no known price");
  return {
    over: total > most ? [`The run cost $${total}, over the limit of $${most}.`] : [],
    unknown: steps.flatMap((step) => (doubt(step) ? `Step ${step.index} ${doubt(step)}.` : [])),
    passed: `The run cost $${total}.`,
  };
}

/** `agent` keeps to one agent's steps. `doubts` are reasons why the trace as a whole may be incomplete. */
export function checkRules(
  analysis: TraceAnalysis,
  rules: Rules,
  agent: string | undefined,
  doubts: string[],
): Assertion[] {
  const { summaries } = analysis;
  const isOwn = (each: { agent?: string | undefined }): boolean =>
    agent === undefined || each.agent?.toLowerCase() === agent.toLowerCase();
  const steps = summaries.map((step, index) => ({ ...step, index })).filter(isOwn);
  const findings = findingsOf(analysis)
    .filter(isOwn)
    .flatMap((finding) => [
      finding,
      ...finding.consequences.map((each) => ({
        ...each,
        severity: finding.severity === "info" ? finding.severity : each.severity,
      })),
    ]);
  const unread = steps.flatMap(({ index, unparsed }) =>
    unparsed ? `Step ${index} was not analysed, because ${unparsed}.` : [],
  );
  const silent = steps.flatMap(({ index, state }) => (state === "no_response" ? `Step ${index} has no response.` : []));
  const none = (test: (finding: Finding) => boolean, passed: string, empty?: string | false): Outcome => ({
    over: findings
      .filter(test)
      .map((finding) => `Step ${finding.steps[0]}, ${finding.type} (${finding.severity}): ${detailOf(finding)}`),
    unknown: [...unread, ...silent],
    empty,
    passed,
  });
  const sideCalls = sideCallsOf(summaries);
  const pairs = steps.filter((step) => step.cache && !sideCalls.has(step.index));
  const { max_cost_usd, no_findings: types, fail_on_severity: least } = rules;
  const offersTools = steps.some(({ shares }) =>
    shares.some(([, label, tool]) => label === "tool_schema" && tool !== null),
  );
  const isUnanswered = offersTools && !steps.some(({ replyKeys }) => replyKeys?.length);

  const outcomes: [string, Outcome | false | undefined][] = [
    ...sizeRules(rules, steps, summaries),
    ["max_cost_usd", max_cost_usd !== undefined && cost(steps, max_cost_usd)],
    [
      "require_stable_prefix",
      rules.require_stable_prefix && {
        over: pairs.flatMap(({ index, cache }) =>
          cache!.changes.map((change) => `Step ${index}: ${describeChange(change)}, at ${change.path}.`),
        ),
        unknown: unread,
        empty: pairs.length === 0 && "no step shares a prefix with an earlier one",
        passed: `The prefix held in ${plural(pairs.length, "pair")} of steps.`,
      },
    ],
    [
      "no_dead_schemas",
      rules.no_dead_schemas && {
        ...none(
          ({ type }) => type === "dead_tool_schema",
          "Every tool was called.",
          !offersTools && "no tool was offered",
        ),
        unknown: [...unread, ...silent, ...(isUnanswered ? ["The model never answered."] : [])],
      },
    ],
    [
      "no_tagged_eviction",
      rules.no_tagged_eviction &&
        none(
          ({ type }) => type === "tagged_eviction",
          "Tagged content stayed.",
          !steps.some((step) => step.tags)
            ? "no step holds tagged content"
            : !steps.some(advancesConversation) && NO_PAIRS,
        ),
    ],
    [
      "no_findings",
      types &&
        none(
          ({ type, severity }) => types.includes(type) && (severity !== "info" || type === "dead_tool_schema"),
          `No ${types.join(", ")} was found.`,
        ),
    ],
    [
      "fail_on_severity",
      least &&
        none(
          ({ severity }) => SEVERITIES.indexOf(severity) <= SEVERITIES.indexOf(least),
          `No finding is ${least} or graver.`,
        ),
    ],
  ];
  const all = steps.length === 0 ? ["The trace has no steps.", ...doubts] : doubts;
  return outcomes.flatMap(([name, outcome]) =>
    outcome ? judge(name, { ...outcome, unknown: [...all, ...(outcome.unknown ?? [])] }) : [],
  );
}
