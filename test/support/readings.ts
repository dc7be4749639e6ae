// Every way of reading a trace.
import { signIn } from "./viewer.ts";

/** Each MCP tool that reads stored steps, with its arguments. */
export const toolReadings = (trace_id, step_index) => [
  ["list_traces", { query: trace_id }],
  ["get_fleet_health", {}],
  ...["get_trace", "find_context_anomalies", "explain_trace", "analyze_prompt_cache", "normalize_trace"].map((name) => [
    name,
    { trace_id },
  ]),
  ["get_token_accounting", { trace_id, group_by: "tool" }],
  ["search_context", { trace_id, query: "ba" }],
  ["diff_traces", { baseline_id: trace_id, current_id: trace_id }],
  ...["messages", "outline", "raw"].map((view) => ["get_step_context", { trace_id, step_index, view }]),
  ...["explain_trace", "assess_context", "plan_eviction"].map((name) => [name, { trace_id, step_index }]),
  ["read_block", { trace_id, step_index, path: "response" }],
  ["diff_step_contexts", { trace_id, step_a: 0, step_b: step_index }],
];

/** The same over HTTP, with the downloads, the exports and the viewer's pages. */
export function pathReadings(traceId, step) {
  const id = encodeURIComponent(traceId);
  const [trace, page] = [`/v1/traces/${id}`, `/projects/default/traces/${id}`];
  const ofTrace = [
    "",
    "/anomalies",
    "/explanation",
    "/cache",
    "/tokens?group_by=tool",
    "/export",
    "/export?format=html",
  ];
  const ofStep = ["", "?view=outline", "?view=raw", "/request", "/response", "/quality", "/eviction-plan"];
  return [
    ...ofTrace.map((path) => trace + path),
    ...ofStep.map((path) => `${trace}/steps/${step}${path}`),
    `${trace}/steps/${step}/block?path=response`,
    `${trace}/explanation?step_index=${step}`,
    `${trace}/diff?step_a=0&step_b=${step}`,
    `${trace}/check?max_context=5&no_findings=truncation`,
    `/v1/snapshots/normalize?trace_id=${id}`,
    `/v1/snapshots/diff?baseline_id=${id}&current_id=${id}`,
    `/v1/search?query=ba&trace_id=${id}`,
    `/v1/traces?query=${id}`,
    "/v1/agents",
    page,
    `${page}/steps/${step}`,
    `/projects/default/search?query=ba&trace_id=${id}`,
    "/projects/default/traces",
    "/projects/default/agents",
    "/projects/default",
  ];
}

/** Gives a function that gets any of those paths. */
export async function readerOf(service) {
  const cookie = await signIn(service);
  return async (path, headers = {}) => {
    const response = await service.fetch(path, { headers: { cookie, ...headers } });
    return { path, status: response.status, text: await response.text() };
  };
}
