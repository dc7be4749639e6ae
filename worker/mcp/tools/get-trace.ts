import { getTraceQuery } from "../../queries/traces/get-trace.ts";
import type { McpTool } from "../tool.ts";

export const getTrace: McpTool = {
  query: getTraceQuery,
  title: "Get a trace",
  description: [
    "The run at a glance, a line per model call: time, agent, newest user text, reply, tools called, status and findings.",
    "Use it to find the step to look at. For the faults alone, use find_context_anomalies.",
  ].join(" "),
};
