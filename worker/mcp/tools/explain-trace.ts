import { explainTraceQuery } from "../../queries/findings/explain-trace.ts";
import type { McpTool } from "../tool.ts";

export const explainTrace: McpTool = {
  query: explainTraceQuery,
  title: "Explain a trace",
  description: [
    "Why did this run, or this step, go wrong? Call it first on a trace.",
    "Gives the causes ranked by harm, with evidence, a remedy and the calls to make next.",
  ].join(" "),
};
