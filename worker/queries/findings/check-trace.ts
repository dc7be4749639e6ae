import * as z from "zod";
import { notChecked } from "../../analysis/coverage/coverage.ts";
import { diff } from "../../../sdk/src/core/snapshot/diff.ts";
import { describeChanges } from "../../../sdk/src/core/snapshot/format.ts";
import { FAILING, STATUSES } from "../../../sdk/src/core/snapshot/types.ts";
import { checkRules } from "../../analysis/checks/check-rules.ts";
import { type Assertion, RESULTS } from "../../analysis/checks/rule.ts";
import { FINDING_TYPES } from "../../analysis/findings/catalogue.ts";
import { SEVERITIES } from "../../analysis/findings/severity.ts";
import { unlessEmpty } from "../../analysis/summary/describe-step.ts";
import { ServiceError } from "../../errors.ts";
import type { Analysis } from "../../jobs/update-analysis.ts";
import { argument, phrase, tool, withNextStep, type Words } from "../../phrase.ts";
import { plural } from "../../numbers.ts";
import { quote } from "../../text.ts";
import { ignorePaths } from "../snapshots/diff-traces.ts";
import { inline, readSource, withSnapshots } from "../snapshots/source.ts";
import { assertionRenderings } from "../support/assertions.ts";
import { choice, decimal, flag, integer, listOf, pageArguments, text, traceId } from "../support/arguments.ts";
import { briefHead, coverageFields, structuredHead } from "../support/coverage-head.ts";
import { defineQuery } from "../support/define-query.ts";
import { Locator } from "../support/locate.ts";
import type { QueryContext } from "../support/query-context.ts";
import { capturedWords, count, serviceText, wordsSchema } from "../support/results.ts";

const input = z.object({
  trace_id: traceId,
  exact: flag.optional().describe('Refuses "latest", so that only the trace with this very id can be checked.'),
  agent_name: text.optional().describe("Only this agent's steps. The baseline is always matched whole."),
  max_context: integer(1).optional().describe("Tokens in any step's input."),
  max_context_pct: decimal.optional().describe("Of the model's window."),
  context_window: integer(1).optional().describe("For max_context_pct, in place of the model's."),
  max_growth: integer(0).optional().describe("Tokens from a step to the one that continues it."),
  max_growth_pct: decimal.optional(),
  max_cost_usd: decimal.optional(),
  require_stable_prefix: flag.optional(),
  no_dead_schemas: flag.optional(),
  no_tagged_eviction: flag.optional(),
  no_findings: listOf(choice(FINDING_TYPES)).optional(),
  fail_on_severity: choice(SEVERITIES).optional().describe("Fails on a finding this grave, or graver."),
  baseline: inline.optional().describe("A snapshot that the tool calls must match."),
  baseline_id: text.optional().describe("A stored trace, instead."),
  fail_on: listOf(choice(STATUSES)).optional(),
  ignore_paths: ignorePaths,
  ...pageArguments,
});
type Input = z.output<typeof input>;

const hasBaseline = (args: Input): boolean => (args.baseline ?? args.baseline_id) !== undefined;

/** An argument with no effect is refused, because its caller probably believes that it makes a check. */
function refuseIdleArguments(args: Input): void {
  const invalid = (words: Words): ServiceError => new ServiceError("invalid_argument", words);
  if (args.context_window !== undefined && args.max_context_pct === undefined)
    throw invalid(phrase`${argument("context_window")} is used only by ${argument("max_context_pct")}. Give that too.`);
  if (!hasBaseline(args) && (args.fail_on ?? args.ignore_paths))
    throw invalid(
      phrase`${argument("fail_on")} and ${argument("ignore_paths")} are used only with a baseline. Give one.`,
    );
  if (args.max_context_pct === 0) throw invalid(phrase`${argument("max_context_pct")} must be above 0.`);
  if ((args.no_findings ?? args.fail_on)?.length === 0)
    throw invalid(phrase`${argument("no_findings")} and ${argument("fail_on")} must not be empty.`);
}

async function matchBaseline(context: QueryContext, locate: Locator, args: Input, id: string): Promise<Assertion> {
  const baseline = await readSource(context, locate, { name: "baseline", inline: args.baseline, id: args.baseline_id });
  const current = await readSource(context, locate, { name: "trace", id });
  const found = withSnapshots(() => diff(baseline.value, current.value, { ignorePaths: args.ignore_paths }));
  const failing = found.changes.find(({ status }) => (args.fail_on ?? FAILING).includes(status));
  const [incompleteness] = [baseline, current].flatMap(({ stored }) => stored?.whyIncomplete ?? []);
  const details = describeChanges(found);
  if (!failing && incompleteness)
    return { name: "baseline", result: "unmeasured", summary: phrase`Unmeasured. ${incompleteness}`, details };
  const summary = `${failing?.status ?? found.status}: ${plural(found.changes.length, "change")} from the baseline.`;
  return { name: "baseline", result: failing ? "failed" : "passed", summary, details };
}

function refuseUnknownAgent({ summaries, pending }: Analysis, agent: string | undefined): void {
  if (agent === undefined || pending) return;
  if (summaries.some((step) => step.agent?.toLowerCase() === agent.toLowerCase())) return;
  const advice = phrase`${tool("get_trace")} lists its agents.`;
  throw new ServiceError("invalid_argument", withNextStep(`The trace has no agent ${quote(agent)}.`, advice));
}

const NO_RULE = withNextStep(
  "No rule was given.",
  phrase`Give one, such as ${argument("max_context")} or ${argument("fail_on_severity")}.`,
);

const NOT_EXACT = phrase`${argument("exact")} needs the whole id of a trace, and "latest" is none.`;

const assertionSchema = z.object({
  name: serviceText,
  passed: z.boolean(),
  result: z.enum(RESULTS),
  summary: wordsSchema,
  details: z.array(capturedWords),
  more_details: count.optional(),
});

const passes = ({ result }: Assertion): boolean => result === "passed" || result === "vacuous";

export const checkTraceQuery = defineQuery({
  name: "check_trace",
  title: "Check a trace against budgets",
  description: ["Each rule that is given passes, fails or is unmeasured. The status is 200 whatever the verdict."],
  isTool: false,
  route: "/traces/:trace_id/check",
  takesBody: true,
  command: "check",
  pagedLists: ["assertions"],
  // A variable that is not set in CI must not switch a rule off.
  refusesEmpty: true,
  input,
  output: z.object({
    ...coverageFields,
    trace_id: serviceText,
    passed: z.boolean(),
    not_checked: z.array(wordsSchema).optional().describe("What analysis could not look at, whatever the rules."),
    assertions: z.array(assertionSchema),
    next_cursor: serviceText.nullable(),
  }),

  // A baseline that the caller makes up would test guesses at captured text.
  redacted: (args) => (hasBaseline(args) ? undefined : args),

  async run(context, args) {
    refuseIdleArguments(args);
    if (args.exact && args.trace_id === "latest") throw new ServiceError("invalid_argument", NOT_EXACT);
    const locate = new Locator(context, args);
    const analysis = await locate.analysis(args.trace_id);
    const { trace_id } = analysis.trace;
    refuseUnknownAgent(analysis, args.agent_name);
    const { assertions, coverage } = checkRules(analysis, args, args.agent_name);
    if (hasBaseline(args)) assertions.push(await matchBaseline(context, locate, args, trace_id));
    if (assertions.length === 0) throw new ServiceError("invalid_argument", NO_RULE);

    const names = assertions.map(({ name }) => name);
    const pager = locate.pager("check_trace", names);
    const brief = { ...briefHead(coverage), trace_id, passed: assertions.every(passes), assertions: [] };
    const full = { ...brief, ...structuredHead(coverage), not_checked: unlessEmpty(notChecked(coverage)) };
    return {
      ...pager.reserve<typeof brief>(full, brief),
      assertions: await pager.list(assertions, (assertion) => assertionRenderings(assertion, passes(assertion))),
      next_cursor: pager.cursor,
    };
  },
});
