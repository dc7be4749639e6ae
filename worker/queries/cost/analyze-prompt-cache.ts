import * as z from "zod";
import { type CacheVerdict, CHANGE_HOWS, CHANGE_KINDS, MISSES, REPORTS } from "../../analysis/cache/types.ts";
import { describeChange, describeMiss, MISS_REMEDIES } from "../../analysis/cache/wording.ts";
import { traitsOf } from "../../analysis/findings/catalogue.ts";
import { sideCallsOf } from "../../analysis/lineage/side-calls.ts";
import type { StepSummary } from "../../analysis/summary/step-summary.ts";
import { sumKnown } from "../../analysis/tokens/sums.ts";
import { currentAnalysis } from "../../jobs/update-analysis.ts";
import type { Words } from "../../phrase.ts";
import { formatNumber, plural } from "../../text.ts";
import type { Forms } from "../paging/pager.ts";
import { pageArguments, traceId } from "../support/arguments.ts";
import { defineQuery } from "../support/define-query.ts";
import { Locator } from "../support/locate.ts";
import { amount, captured, count, dollars, own, resultFields, resultHead, wordsSchema } from "../support/results.ts";

const causeSchema = z.object({
  kind: z.enum([...CHANGE_KINDS, "expired"]),
  change: z.enum(CHANGE_HOWS).optional(),
  detail: own,
  path: own.optional().describe("For removed content, in the earlier request."),
  offset: count.optional(),
  before: captured.optional(),
  after: captured.optional(),
});

const billed = { rebilled_tokens: count, rebilled_cost_usd: amount };

export const breakSchema = z.object({
  step_index: count,
  step_id: own,
  compared_with_step: count,
  agent_name: own.optional(),
  causes: z.array(causeSchema),
  more_causes: count.optional(),
  stable_tokens: count,
  ...billed,
  reported_cached_tokens: amount,
  provider_report: z.enum(REPORTS),
  harmless_because: z.enum(MISSES).optional(),
});

interface Judged {
  index: number;
  step: StepSummary;
  cache: CacheVerdict;
}

const billOf = (steps: Judged[]): z.output<z.ZodObject<typeof billed>> => ({
  rebilled_tokens: sumKnown(steps.map(({ cache }) => cache.rebilled)) ?? 0,
  rebilled_cost_usd: steps.some(({ cache }) => cache.rebilled > 0)
    ? dollars(sumKnown(steps.map(({ cache }) => cache.cost)))
    : 0,
});

export function breakForms(judged: Judged): Forms<z.output<typeof breakSchema>> {
  const { index, step, cache } = judged;
  const causes: z.output<typeof causeSchema>[] = [
    ...(cache.miss === "expired" ? [{ kind: cache.miss, detail: describeMiss(cache.miss, cache) }] : []),
    ...cache.changes.map((change) => {
      const { kind, how, path, offset, before, after } = change;
      return { kind, change: how, detail: `${describeChange(change)}.`, path, offset, before, after };
    }),
  ];
  return [causes.length, 1].map((most) => () => ({
    step_index: index,
    step_id: step.id,
    compared_with_step: cache.from,
    agent_name: step.agent,
    causes: causes.slice(0, most),
    more_causes: causes.length - most + (cache.more ?? 0) || undefined,
    stable_tokens: cache.stable,
    ...billOf([judged]),
    reported_cached_tokens: step.usage.cacheRead,
    provider_report: cache.report,
    harmless_because: cache.miss === "expired" ? undefined : cache.miss,
  }));
}

export const isBreak = ({ cache }: Judged): boolean => cache.changes.length > 0 || cache.miss === "expired";

function tell(pairs: number, breaks: Judged[], missed: Judged[]): string {
  if (pairs === 0) return "No step shares a prefix with an earlier one, so there is nothing to compare.";
  const { rebilled_tokens: tokens } = billOf([...breaks, ...missed]);
  const reasons = new Set(
    [...breaks, ...missed].flatMap(({ cache }) => (cache.miss ? describeMiss(cache.miss, cache) : [])),
  );
  return [
    breaks.length > 0
      ? `The prefix was lost in ${breaks.length} of ${plural(pairs, "pair")} of steps, first at step ${breaks[0]!.index}.`
      : `The prefix held in ${plural(pairs, "pair")} of steps.`,
    missed.length > 0 && `In ${missed.length} it held and was not read from the cache.`,
    ...[...reasons].slice(0, 2),
    tokens > 0 && `About ${formatNumber(tokens)} tokens were billed again.`,
  ]
    .filter(Boolean)
    .join(" ");
}

export const analyzePromptCacheQuery = defineQuery({
  name: "analyze_prompt_cache",
  title: "Analyse the prompt cache",
  description: [
    "What broke the provider's prompt cache, and what did that cost?",
    "Gives each break with all its causes, their place and text, and the tokens and dollars billed again.",
  ],
  route: "/traces/:trace_id/cache",
  command: "cache",
  pagedLists: ["misses", "breaks"],
  input: z.object({ trace_id: traceId, ...pageArguments }),
  output: z.object({
    ...resultFields,
    trace_id: own,
    summary: own,
    pairs_analyzed: count,
    break_count: count,
    ...billed,
    reported_hit_rate: amount.describe("Cached tokens over prompt tokens, in the steps that report them."),
    remedies: z.array(wordsSchema),
    misses: z
      .array(
        z.object({ reason: z.enum(MISSES), detail: own, remedy: own.optional(), step_index: count, count, ...billed }),
      )
      .describe("Steps whose prefix held, and was still not read from the cache."),
    breaks: z.array(breakSchema),
    next_cursor: own.nullable(),
  }),

  redacted: (args) => args,

  async run(context, args) {
    const locate = new Locator(context, args);
    const analysis = await currentAnalysis(context.store, await locate.trace(args.trace_id), context.budget);
    const { trace, summaries } = analysis;
    const pager = locate.pager("analyze_prompt_cache");
    const sideCalls = sideCallsOf(summaries);
    const judged = summaries.flatMap((step, index): Judged[] =>
      step.cache && !sideCalls.has(index) ? [{ index, step, cache: step.cache }] : [],
    );
    const breaks = judged.filter(isBreak);
    const missed = judged.filter((each) => !isBreak(each) && each.cache.miss);
    const reporting = summaries.map(({ usage }) => usage).filter((usage) => usage.cacheRead !== null);
    const [read, sent] = [
      sumKnown(reporting.map((usage) => usage.cacheRead)),
      sumKnown(reporting.map((usage) => usage.prompt)),
    ];
    const remedies = judged.flatMap(({ cache: { changes, miss } }) => [
      ...changes.map(({ kind }) => traitsOf(kind).remedy),
      ...(miss && MISS_REMEDIES[miss] ? [MISS_REMEDIES[miss]] : []),
    ]);

    const brief = {
      ...resultHead(analysis),
      trace_id: trace.trace_id,
      summary: tell(judged.length, breaks, missed),
      pairs_analyzed: judged.length,
      break_count: breaks.length,
      ...billOf(judged),
      reported_hit_rate: read !== null && sent ? Number((read / sent).toFixed(3)) : null,
      remedies: [],
      misses: [],
      breaks: [],
    };
    const notes = [
      breaks.length > 0 && "Token counts are estimates, corrected by the provider's cached count where it gave one.",
    ];
    const frame = pager.frame<Omit<typeof brief, "remedies"> & { remedies: Words[] }>(
      { ...brief, ...resultHead(analysis, notes), remedies: [...new Set(remedies)] },
      brief,
    );
    const misses = Map.groupBy(missed, ({ cache }) => cache.miss!);
    return {
      ...frame,
      misses: await pager.list([...misses], ([reason, steps]) => [
        () => ({
          reason,
          detail: describeMiss(reason, steps[0]!.cache),
          remedy: MISS_REMEDIES[reason],
          step_index: steps[0]!.index,
          count: steps.length,
          ...billOf(steps),
        }),
      ]),
      breaks: await pager.list(breaks, breakForms, ({ step }) => step.id),
      next_cursor: pager.cursor,
    };
  },
});
