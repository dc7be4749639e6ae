import * as z from "zod";
import { becauseOf, coverageOf } from "../../analysis/coverage/coverage.ts";
import { MISSING_CALLS } from "../../analysis/coverage/reasons.ts";
import type { StepSummary } from "../../analysis/summary/step-summary.ts";
import {
  type Account,
  addAccounts,
  attribute,
  dividesSteps,
  type Grouping,
  GROUPINGS,
} from "../../analysis/tokens/attribution.ts";
import { sumKnown } from "../../analysis/tokens/sums.ts";
import { deadTools } from "../../analysis/tools/dead-tools.ts";
import { streamUsageRemedyOf } from "../../formats/registry.ts";
import { plural } from "../../numbers.ts";
import { choice, pageArguments, traceId } from "../support/arguments.ts";
import { coverageFields, coverageHead } from "../support/coverage-head.ts";
import { defineQuery } from "../support/define-query.ts";
import { Locator } from "../support/locate.ts";
import { amount, capturedText, count, dollars, type Note, omissionFields, serviceText } from "../support/results.ts";

const rowSchema = z.object({
  key: serviceText,
  step_id: serviceText.optional(),
  prompt_tokens: amount,
  completion_tokens: amount,
  total_tokens: amount,
  cost_usd: amount,
  ...omissionFields,
  cache_read_tokens: count.optional(),
  cache_write_tokens: count.optional(),
  uncached_tokens: count.optional(),
  estimated_unreported_tokens: count.optional().describe("Input of steps with no usage. Not in prompt_tokens."),
  message_count: count.optional().describe("In the step, or for a role in the last step."),
});

const uncached = ({ prompt, cacheRead, cacheWrite }: Account): number | null =>
  prompt === null ? null : Math.max(0, prompt - (cacheRead ?? 0) - (cacheWrite ?? 0));

const omissionsOf = ({ withoutUsage, withoutCost }: Account): z.output<z.ZodObject<typeof omissionFields>> => ({
  steps_without_usage: withoutUsage ?? undefined,
  steps_without_cost: withoutCost ?? undefined,
});

/** For a step, its messages. For a role, that role's in the last step that has any. */
function messageCount(key: string, grouping: Grouping, steps: StepSummary[]): number | undefined {
  if (grouping === "step") return sumKnown(steps[Number(key)]?.messages.map(([, number]) => number) ?? []) ?? undefined;
  if (grouping !== "role") return undefined;
  const last = steps.findLast((step) => step.messages.length > 0);
  return last && (new Map<string, number>(last.messages).get(key) ?? 0);
}

function rowOf(account: Account, grouping: Grouping, steps: StepSummary[]): z.output<typeof rowSchema> {
  const { key, prompt, completion, cacheRead, cacheWrite } = account;
  const step = grouping === "step" ? steps[Number(key)] : undefined;
  return {
    key,
    step_id: step?.id,
    prompt_tokens: prompt,
    completion_tokens: completion,
    total_tokens: sumKnown([prompt, completion]),
    cost_usd: dollars(account.cost),
    ...omissionsOf(account),
    cache_read_tokens: cacheRead ?? undefined,
    cache_write_tokens: cacheWrite ?? undefined,
    uncached_tokens: (cacheRead ?? cacheWrite) == null ? undefined : (uncached(account) ?? undefined),
    estimated_unreported_tokens: account.unreported ?? undefined,
    message_count: messageCount(key, grouping, steps),
  };
}

function notesOn(steps: StepSummary[], grouping: Grouping): Note[] {
  const unreported = steps.filter((step) => step.usage.prompt === null);
  const streams = unreported.filter((step) => step.state === "ok" && step.streamed);
  const passes = sumKnown(steps.flatMap((step) => step.usage.extra ?? []).map((pass) => pass.total));
  const unpriced = steps.filter((step) => step.usage.prompt !== null && !step.cost).length;
  return [
    dividesSteps(grouping) && "The shares are estimates, scaled to add up to what the provider reported.",
    unreported.length > 0 && `The totals leave out ${plural(unreported.length, "step")} with no reported usage.`,
    ...new Set(streams.flatMap((step) => streamUsageRemedyOf(step.format) ?? [])),
    passes !== null &&
      `The cost, but no count, includes ${plural(passes, "token")} of the provider's own passes, such as compaction.`,
    unpriced > 0 &&
      `The cost leaves out ${plural(unpriced, "step")} whose model has no known price. A project can set its own.`,
  ];
}

export const getTokenAccountingQuery = defineQuery({
  name: "get_token_accounting",
  title: "Account for tokens",
  description: [
    "Where a run's tokens and dollars went. prompt_tokens is the whole input, cached tokens included, and null is unknown.",
    "Groups by step, agent and model are as the provider reported. Those by tool, role and label are estimated shares.",
  ],
  route: "/traces/:trace_id/tokens",
  command: "tokens",
  pagedLists: ["breakdown", "dead_tools"],
  input: z.object({
    trace_id: traceId,
    group_by: choice(GROUPINGS).optional().describe("Default step."),
    ...pageArguments,
  }),
  output: z.object({
    ...coverageFields,
    trace_id: serviceText,
    group_by: z.enum(GROUPINGS),
    estimated: z.boolean(),
    total_prompt_tokens: amount,
    total_completion_tokens: amount,
    total_cache_read_tokens: amount,
    total_cache_write_tokens: amount,
    total_uncached_tokens: amount,
    total_cost_usd: amount,
    ...omissionFields,
    breakdown: z.array(rowSchema),
    dead_tools: z
      .array(z.object({ name: capturedText, agent_name: serviceText.optional(), tokens_per_step: count, steps: count }))
      .optional()
      .describe("Offered and never called. With group_by tool."),
    next_cursor: serviceText.nullable(),
  }),

  redacted: (args) => (args.group_by === "tool" ? undefined : args),

  async run(context, args) {
    const { group_by: grouping = "step" } = args;
    const locate = new Locator(context, args);
    const analysis = await locate.analysis(args.trace_id);
    const { trace, summaries } = analysis;
    const pager = locate.pager("get_token_accounting", grouping);
    const total = addAccounts("", attribute(summaries, "step"));
    const fixed = pager.reserve({
      ...coverageHead(becauseOf(coverageOf(analysis), MISSING_CALLS), notesOn(summaries, grouping)),
      trace_id: trace.trace_id,
      group_by: grouping,
      estimated: dividesSteps(grouping),
      total_prompt_tokens: total.prompt,
      total_completion_tokens: total.completion,
      total_cache_read_tokens: total.cacheRead ?? null,
      total_cache_write_tokens: total.cacheWrite ?? null,
      total_uncached_tokens: uncached(total),
      total_cost_usd: dollars(total.cost),
      ...omissionsOf(total),
      breakdown: [],
      dead_tools: grouping === "tool" ? [] : undefined,
    });
    const breakdown = await pager.list(
      attribute(summaries, grouping),
      (account) => [() => rowOf(account, grouping, summaries)],
      ({ key }) => (grouping === "step" ? summaries[Number(key)]!.id : key),
    );
    const dead_tools =
      fixed.dead_tools &&
      (await pager.list(deadTools(summaries), ({ name, agent, tokens, steps }) => [
        () => ({ name, agent_name: agent, tokens_per_step: tokens, steps: steps.length }),
      ]));
    return { ...fixed, breakdown, dead_tools, next_cursor: pager.cursor };
  },
});
