// The two MCP resources, made from the queries.
import { LIMITS } from "../limits.ts";
import { getStepContextQuery } from "../queries/steps/get-step-context.ts";
import type { QueryContext } from "../queries/support/query-context.ts";
import { runQuery } from "../queries/support/run-query.ts";
import { getTraceQuery } from "../queries/traces/get-trace.ts";
import { byteLength } from "../text.ts";
import { argument, field, phrase, tool, withNextStep } from "../phrase.ts";

const MORE_STEPS = withNextStep(
  "More steps follow.",
  phrase`Give ${field("next_cursor")} to ${tool("get_trace")} as its ${argument("cursor")}.`,
);

/** The first page of get_trace, which takes its `next_cursor`. */
export async function traceResource(context: QueryContext, traceId: string): Promise<object> {
  const trace = await runQuery(getTraceQuery, context, { trace_id: traceId });
  const steps = trace.steps.map((step) => ({
    ...step,
    has_model_call: true,
    tool_call_count: step.tools?.length ?? 0,
    truncation_event_count: step.findings?.filter((type) => type === "truncation").length ?? 0,
  }));
  const notes = trace.next_cursor === null ? trace.notes : [...(trace.notes ?? []), MORE_STEPS];
  return { ...trace, notes, steps };
}

/** The JSON-RPC message and the resource's own fields, around its text. */
const ENVELOPE_BYTES = 4000;

export async function stepResource(context: QueryContext, traceId: string, index: string): Promise<object> {
  // The pager counts a result twice, as a tool sends it, and a resource holds it once. This cap leaves room to spare.
  const cap = 3 * LIMITS.resourceBytes;
  const step = await runQuery(
    getStepContextQuery,
    { ...context, cap: { usual: cap, most: cap } },
    { trace_id: traceId, step_index: index },
  );
  const textBytes = byteLength(JSON.stringify(JSON.stringify(step)));
  if (!step.truncated && textBytes < LIMITS.resourceBytes - ENVELOPE_BYTES) return step;
  const { notice, trace_id, step_index, step_id, request_bytes, total_message_count } = step;
  return {
    notice,
    notes: ["This step is larger than a resource may be (1 MB). Read it in pages, or download it."],
    trace_id,
    step_index,
    step_id,
    request_bytes,
    total_message_count,
    truncated: true,
    read_with: { tool: "get_step_context", arguments: { trace_id, step_id } },
    download: `/v1/traces/${encodeURIComponent(trace_id)}/steps/${step_index}/request`,
  };
}
