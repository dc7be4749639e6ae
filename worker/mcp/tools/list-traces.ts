import { listTracesQuery } from "../../queries/traces/list-traces.ts";
import type { McpTool } from "../tool.ts";

export const listTraces: McpTool = {
  query: listTracesQuery,
  title: "List traces",
  description: [
    "Finds recorded agent runs, the most recently active first, with their size, cost and whether they have anomalies.",
    "Start here. All filters must match, and letter case does not count.",
    'Example: {"query":"c_81","has_anomalies":true}',
  ].join(" "),
};
