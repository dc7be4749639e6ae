// Calls that failed, and tool results that say that they are errors.
import { clip } from "../../../text.ts";
import type { Cause } from "../catalogue.ts";
import { SNIPPET_LENGTH } from "../evidence.ts";
import type { Observation } from "../observation.ts";
import type { Detector, StepFacts } from "../step-facts.ts";
import { overflowOf } from "./token-limits.ts";

function failureOf({ summary: { state, status = 0 }, reply, ending }: StepFacts): [Cause, string] | undefined {
  if (overflowOf(reply, ending) !== undefined) return undefined;
  if (status === 429) return ["rate_limited", "The provider refused the call with status 429, for its rate or quota."];
  if (status >= 500 || status === 408) return ["provider_fault", `The provider failed with status ${status}.`];
  if (status >= 400) return ["rejected", `The provider rejected the request with status ${status}.`];
  if (state === "error") return ["provider_fault", "The provider reported an error in its response."];
  if (state === "failed") {
    return [
      "connection_lost",
      reply?.streamed ? "The stream died before its end." : "The call failed with no whole response.",
    ];
  }
  if (state === "aborted") return ["aborted", "The caller stopped the call before its end."];
  return reply?.refused ? ["refused", "The model refused, or a content filter stopped its answer."] : undefined;
}

export const modelErrors: Detector = (facts) => {
  const [cause, detail] = failureOf(facts) ?? [];
  if (!cause || !detail) return [];
  const { summary, reply, ending } = facts;
  const words = reply?.error?.message ?? ending?.error ?? reply?.blocks.at(-1)?.text;
  return [
    {
      cause,
      severity: cause === "aborted" ? "info" : cause === "refused" ? "medium" : "high",
      detail,
      byteDelta: 0,
      evidence: { path: "response", after: words && clip(words, 2 * SNIPPET_LENGTH) },
      retryKey: summary.lastKey,
    },
  ];
};

/** For tools that were not recorded. Those that were are judged from their records, in tool-failures.ts. */
export const flaggedResults: Detector = ({ context, newResults, joins }) =>
  newResults.flatMap((at): Observation[] => {
    const block = context!.blocks[at]!;
    if (!block.isError || joins.some((join) => join.block === at && join.record.error !== undefined)) return [];
    return [
      {
        cause: "tool_failed",
        severity: "low",
        detail: "A tool result is flagged as an error.",
        byteDelta: 0,
        evidence: {
          path: block.path,
          tool: block.name && clip(block.name, SNIPPET_LENGTH),
          after: clip(block.text, 2 * SNIPPET_LENGTH),
        },
        retryKey: toolRetryKey(block.name),
      },
    ];
  });

export const toolRetryKey = (name: string | undefined): string => `tool ${name?.slice(0, 100)}`;
