// Calls that met a token limit.
import { clip, excerpt, formatNumber } from "../../text.ts";
import { sumTokens } from "../context.ts";
import type { Detector } from "../facts.ts";
import { SNIPPET_LENGTH } from "../findings.ts";

export const budgetOverflow: Detector = ({ context, reply }) => {
  const common = { type: "budget_overflow", severity: "high", byteDelta: 0 } as const;
  if (reply?.error?.overflow) {
    const evidence = {
      tokens: context && sumTokens(context.blocks),
      after: clip(reply.error.message, 2 * SNIPPET_LENGTH),
    };
    return [{ ...common, cause: "input_limit", detail: "The provider refused the input as too long.", evidence }];
  }

  const limit = context?.maxOutputTokens;
  // A limit of 0 or 1 warms a cache or asks for a single label, and is meant to be reached.
  if (!reply || (limit !== undefined && limit <= 1)) return [];
  const used = reply.usage.completion;
  const reachedLimit = reply.stopReason === undefined && limit !== undefined && (used ?? 0) >= limit;
  if (!reply.cutOff && !reachedLimit) return [];
  const last = reply.blocks.at(-1);
  const where =
    last?.kind === "tool_call" ? ", inside a tool call" : last?.kind === "text" ? "" : ", before any answer";
  return [
    {
      ...common,
      cause: "output_limit",
      detail: `The output was cut at ${limit === undefined ? "the model's token limit" : `its limit of ${formatNumber(limit)} tokens`}${where}.`,
      evidence: {
        path: "response",
        tokens: used ?? undefined,
        after: last && excerpt(last.text, last.text.length - SNIPPET_LENGTH, SNIPPET_LENGTH + 1),
      },
    },
  ];
};
