// The queries that show a reader more of a finding.
import type { Evidence } from "./evidence.ts";

export interface FindingPlace {
  traceId: string;
  /** The step that the evidence is of. */
  step: number;
  evidence: Evidence;
}

/** A query's name, with arguments that can be passed as they are. */
export interface NextCall {
  tool: string;
  arguments: {
    trace_id: string;
    step_index?: number;
    step_a?: number;
    step_b?: number;
    path?: string;
    group_by?: string;
    view?: string;
  };
}

export const showCache = ({ traceId }: FindingPlace): NextCall => ({
  tool: "analyze_prompt_cache",
  arguments: { trace_id: traceId },
});

export const showTokens = ({ traceId }: FindingPlace): NextCall => ({
  tool: "get_token_accounting",
  arguments: { trace_id: traceId, group_by: "label" },
});

const readBlock = ({ traceId, step }: FindingPlace, path: string): NextCall => ({
  tool: "read_block",
  arguments: { trace_id: traceId, step_index: step, path },
});

/** Whatever the evidence points to: the difference between two steps, what a tool returned, or else the step. */
export function showEvidence(place: FindingPlace): NextCall {
  const { traceId: trace_id, step, evidence } = place;
  if (evidence.compared_with_step !== undefined) {
    const steps = { step_a: evidence.compared_with_step, step_b: step };
    return { tool: "diff_step_contexts", arguments: { trace_id, ...steps, view: "compact" } };
  }
  if (evidence.tool_call !== undefined) return readBlock(place, `tool_call:${evidence.tool_call}`);
  // An outline lists the request's blocks, and has no response.
  const view = evidence.path === "response" ? undefined : "outline";
  return { tool: "get_step_context", arguments: { trace_id, step_index: step, view } };
}

export function showToolError(place: FindingPlace): NextCall {
  const { tool_call: record } = place.evidence;
  return record === undefined ? showEvidence(place) : readBlock(place, `tool_error:${record}`);
}
