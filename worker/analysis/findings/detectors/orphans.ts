// Tool calls and results that a request holds without each other.
import { plural } from "../../../numbers.ts";
import { clip } from "../../../text.ts";
import { type ContextBlock, sumTokens } from "../../context/context.ts";
import { extendsHeldHistory } from "../../lineage/relation.ts";
import { SNIPPET_LENGTH } from "../evidence.ts";
import type { Observation } from "../observation.ts";
import type { Detector } from "../step-facts.ts";

function orphansOf(blocks: ContextBlock[]): { calls: ContextBlock[]; results: ContextBlock[] } {
  const answered = new Set(blocks.map((block) => block.call));
  return {
    calls: blocks.filter((block, at) => block.kind === "tool_call" && !answered.has(at)),
    results: blocks.filter((block) => block.kind === "tool_result" && block.call === undefined),
  };
}

export const orphanedCalls: Detector = ({ context, parent, joins }) => {
  if (!context) return [];
  const { blocks, held } = context;
  const found = orphansOf(blocks);
  const firstOwnTurn = blocks.findIndex((block) => block.role === "assistant");
  // Results that open a request answer calls that the provider holds.
  const opening = held.length > 0 ? blocks.slice(0, firstOwnTurn < 0 ? undefined : firstOwnTurn) : [];
  // An agent with no tool messages writes calls as text too, and sends their results in other messages.
  const hasCalls = blocks.some((block) => block.kind === "tool_call" || block.kind === "tool_schema");
  const results = found.results.filter((block) => !opening.includes(block) && (hasCalls || Boolean(block.callId)));
  const isInMessages =
    joins.some(({ block }) => blocks[block]!.kind === "text") &&
    found.calls.length === blocks.filter((b) => b.kind === "tool_call").length;
  const calls = isInMessages ? [] : found.calls;

  const common = { severity: "high", byteDelta: 0 } as const;
  const evidence = (orphans: ContextBlock[]): Observation["evidence"] => ({
    path: orphans[0]!.path,
    tool: orphans[0]!.name,
    tokens: sumTokens(orphans),
    after: clip(orphans[0]!.text, SNIPPET_LENGTH),
  });
  const observations: Observation[] = [];
  if (calls.length > 0) {
    const detail = `The request holds ${plural(calls.length, "tool call")} with no result.`;
    observations.push({ ...common, cause: "unanswered_call", detail, evidence: evidence(calls) });
  }
  if (results.length > 0) {
    const detail = `The request holds ${plural(results.length, "tool result")} with no call.`;
    observations.push({ ...common, cause: "unasked_result", detail, evidence: evidence(results) });
  }
  const open =
    parent && extendsHeldHistory(parent)
      ? (parent.summary.callIds ?? []).filter((id) => !blocks.some((block) => block.callId === id))
      : [];
  if (open.length > 0 && parent) {
    const detail = `Step ${parent.index} made ${plural(open.length, "tool call")} that this request does not answer.`;
    observations.push({ ...common, cause: "unanswered_call", detail, evidence: { compared_with_step: parent.index } });
  }
  return observations;
};
