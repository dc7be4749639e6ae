import * as z from "zod";
import { STRATEGIES } from "../../../sdk/src/core/lens/reports.ts";
import { withinScope } from "../../analysis/quality/assess-step.ts";
import { ServiceError } from "../../errors.ts";
import { argument, phrase, withNextStep } from "../../phrase.ts";
import { choice, decimal, integer } from "../support/arguments.ts";
import { defineQuery } from "../support/define-query.ts";
import { Locator } from "../support/locate.ts";
import { amount, capturedText, count, resultFields, resultHead, rounded, serviceText } from "../support/results.ts";
import { lensArguments, lensFields, locateLens, withoutTask } from "./locate-lens.ts";
import { roundedScores, scoresSchema } from "./scores.ts";

export const planEvictionQuery = defineQuery({
  name: "plan_eviction",
  title: "Plan an eviction",
  description: [
    "Which messages could this step best do without, to free tokens? Advice only. Calls and results stay paired.",
  ],
  route: "/traces/:trace_id/steps/:step_index/eviction-plan",
  command: "quality",
  pagedLists: ["candidates"],
  input: z.object({
    ...lensArguments,
    target_tokens: integer(0).optional().describe("To free."),
    target_utilization: decimal
      .refine((share) => share <= 1, "must be from 0 to 1")
      .optional()
      .describe("Instead. Default 0.75."),
    strategy: choice(["auto", ...STRATEGIES]).optional(),
  }),
  output: z.object({
    ...resultFields,
    ...lensFields,
    strategy: z.enum(STRATEGIES),
    target_tokens: count,
    target_met: z.boolean(),
    shortfall: count,
    reclaimable_tokens: count,
    utilization_after: amount,
    scores_before: scoresSchema,
    scores_after: scoresSchema,
    candidate_count: count,
    candidates: z.array(
      z.object({
        paths: z.array(serviceText).describe("Messages that must go together."),
        recommendation: z.enum(["evict", "compact"]),
        tokens: count,
        compact_to_tokens: count.optional(),
        cumulative_tokens: count,
        reason: serviceText,
        preview: capturedText.optional(),
      }),
    ),
    next_cursor: serviceText.nullable(),
  }),

  redacted: withoutTask,

  async run(context, args) {
    const { target_tokens: targetTokens, target_utilization: targetUtilization, strategy } = args;
    if (targetTokens !== undefined && targetUtilization !== undefined)
      throw new ServiceError(
        "invalid_argument",
        phrase`Give ${argument("target_tokens")} or ${argument("target_utilization")}, not both.`,
      );
    const locate = new Locator(context, args);
    const { lens, fields, notes, capacity, places, placeOf, scope } = await locateLens(context, locate, args);
    if (!capacity && targetTokens === undefined)
      throw new ServiceError(
        "invalid_argument",
        withNextStep(
          "The model's window is unknown.",
          phrase`Give ${argument("capacity")}, or ${argument("target_tokens")}.`,
        ),
      );
    const plan = lens.planEviction({ targetTokens, targetUtilization, strategy, maxCandidates: places.size });
    const pager = locate.pager("plan_eviction", args.capacity, args.task, targetTokens, targetUtilization, strategy);
    const fixed = pager.reserve({
      ...resultHead(undefined, [
        plan.target.tokens === 0 &&
          withNextStep(
            "The context is within the target already.",
            phrase`Give ${argument("target_tokens")} to see what would go first.`,
          ),
        plan.shortfallReason !== null && `The target cannot be met. ${plan.shortfallReason}`,
        ...notes,
      ]),
      ...fields,
      strategy: plan.strategy,
      target_tokens: plan.target.tokens,
      target_met: plan.targetMet,
      shortfall: plan.shortfall,
      reclaimable_tokens: plan.totalReclaimable,
      utilization_after: capacity ? rounded(plan.target.utilizationAfter) : null,
      scores_before: roundedScores(withinScope(plan.qualityImpact.before!, scope)),
      scores_after: roundedScores(withinScope(plan.qualityImpact.after!, scope)),
      candidate_count: plan.candidateCount,
      candidates: [],
    });
    const candidates = await pager.list(
      plan.candidates,
      ({ memberIds, recommendation, tokenCount, compaction, cumulativeTokens, reason }) => [
        () => ({
          paths: memberIds.map((id) => placeOf(id).path),
          recommendation,
          tokens: tokenCount,
          compact_to_tokens: compaction?.targetTokens,
          cumulative_tokens: cumulativeTokens,
          reason,
          preview: placeOf(memberIds[0]!).preview,
        }),
      ],
    );
    return { ...fixed, candidates, next_cursor: pager.cursor };
  },
});
