import { findContextAnomaliesQuery } from "../../queries/findings/find-context-anomalies.ts";
import type { McpTool } from "../tool.ts";

export const findContextAnomalies: McpTool = {
  query: findContextAnomaliesQuery,
  title: "Find context anomalies",
  description: [
    "What went wrong with the context in a run. Each cause is listed once, at the first step that shows it,",
    "with evidence and a remedy.",
  ].join(" "),
};
