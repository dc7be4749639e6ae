import * as z from "zod";
import { coverageOf, hiding } from "../../analysis/coverage/coverage.ts";
import { MISSES } from "../../analysis/cache/types.ts";
import { causeOfChange, describeMiss, MISS_REMEDIES } from "../../analysis/cache/wording.ts";
import { traitsOf } from "../../analysis/findings/catalogue.ts";
import { sideCallsOf } from "../../analysis/lineage/side-calls.ts";
import type { StepSummary } from "../../analysis/summary/step-summary.ts";
import { sumKnown } from "../../analysis/tokens/sums.ts";
import type { Words } from "../../phrase.ts";
import { formatNumber, plural } from "../../numbers.ts";
import { pageArguments, traceId } from "../support/arguments.ts";
import { briefHead, coverageFields, coverageHead } from "../support/coverage-head.ts";
import { defineQuery } from "../support/define-query.ts";
import { Locator } from "../support/locate.ts";
import { amount, count, rounded, sentences, serviceText, wordsSchema } from "../support/results.ts";
import {
  breakRenderings,
  breakSchema,
  isBreak,
  type Judged,
  providerReason,
  rebilledFields,
  rebilledIn,
} from "./cache-breaks.ts";

const missSchema = z.object({
  reason: z.enum(MISSES),
  detail: serviceText,
  remedy: serviceText.optional(),
  provider_reason: providerReason,
  step_index: count,
  count,
  ...rebilledFields,
});

/** The steps that analysis compared with an earlier one, without side calls. */
function judgedSteps(summaries: StepSummary[]): Judged[] {
  const sideCalls = sideCallsOf(summaries);
  return summaries.flatMap((step, index) =>
    step.cache && !sideCalls.has(index) ? [{ index, step, cache: step.cache }] : [],
  );
}

function summarise(pairs: number, breaks: Judged[], missed: Judged[]): string {
  if (pairs === 0) return "No step shares a prefix with an earlier one, so there is nothing to compare.";
  const uncached = [...breaks, ...missed];
  const { rebilled_tokens: tokens } = rebilledIn(uncached);
  const reasons = new Set(uncached.flatMap(({ cache }) => (cache.miss ? describeMiss(cache.miss, cache) : [])));
  return sentences([
    breaks[0]
      ? `The prefix was lost in ${breaks.length} of ${plural(pairs, "pair")} of steps, first at step ${breaks[0].index}.`
      : `The prefix held in ${plural(pairs, "pair")} of steps.`,
    missed.length > 0 && `In ${missed.length} it held and was not read from the cache.`,
    ...[...reasons].slice(0, 2),
    tokens > 0 && `About ${formatNumber(tokens)} tokens were billed again.`,
  ]);
}

function reportedHitRate(summaries: StepSummary[]): number | null {
  const reporting = summaries.map(({ usage }) => usage).filter((usage) => usage.cacheRead !== null);
  const cached = sumKnown(reporting.map((usage) => usage.cacheRead));
  const sent = sumKnown(reporting.map((usage) => usage.prompt));
  return cached !== null && sent ? rounded(cached / sent) : null;
}

function remediesFor(judged: Judged[]): Words[] {
  const remedies = judged.flatMap(({ cache: { changes, miss } }) => [
    ...changes.map((change) => traitsOf(causeOfChange(change)).remedy),
    miss && MISS_REMEDIES[miss],
  ]);
  return [...new Set(remedies)].filter((remedy) => remedy !== undefined);
}

/** One item for each reason, at the first step that it applies to. */
const missItems = (missed: Judged[]): z.output<typeof missSchema>[] =>
  [...Map.groupBy(missed, ({ cache }) => cache.miss!)].map(([reason, steps]) => ({
    reason,
    detail: describeMiss(reason, steps[0]!.cache),
    remedy: MISS_REMEDIES[reason],
    provider_reason: steps[0]!.cache.statedMiss,
    step_index: steps[0]!.index,
    count: steps.length,
    ...rebilledIn(steps),
  }));

const ESTIMATES_NOTE = "Token counts are estimates, corrected by the provider's cached count where it gave one.";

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
    ...coverageFields,
    trace_id: serviceText,
    summary: serviceText,
    pairs_analyzed: count,
    break_count: count,
    ...rebilledFields,
    reported_hit_rate: amount.describe("Cached tokens over prompt tokens, in the steps that report them."),
    remedies: z.array(wordsSchema),
    misses: z.array(missSchema).describe("Steps whose prefix held, and was still not read from the cache."),
    breaks: z.array(breakSchema),
    next_cursor: serviceText.nullable(),
  }),

  redacted: (args) => args,

  async run(context, args) {
    const locate = new Locator(context, args);
    const analysis = await locate.analysis(args.trace_id);
    const { trace, summaries } = analysis;
    const pager = locate.pager("analyze_prompt_cache");
    const coverage = hiding(coverageOf(analysis), ["cache_break"]);
    const judged = judgedSteps(summaries);
    const breaks = judged.filter(isBreak);
    const missed = judged.filter((each) => !isBreak(each) && each.cache.miss);

    const brief = {
      ...briefHead(coverage),
      trace_id: trace.trace_id,
      summary: summarise(judged.length, breaks, missed),
      pairs_analyzed: judged.length,
      break_count: breaks.length,
      ...rebilledIn(judged),
      reported_hit_rate: reportedHitRate(summaries),
      remedies: [],
      misses: [],
      breaks: [],
    };
    const full = {
      ...brief,
      ...coverageHead(coverage, [breaks.length > 0 && ESTIMATES_NOTE]),
      remedies: remediesFor(judged),
    };
    return {
      ...pager.reserve<typeof full>(full, brief),
      misses: await pager.list(missItems(missed), (miss) => [() => miss]),
      breaks: await pager.list(breaks, breakRenderings, ({ step }) => step.id),
      next_cursor: pager.cursor,
    };
  },
});
