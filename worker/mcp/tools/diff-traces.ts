import { diffTracesQuery } from "../../queries/snapshots/diff-traces.ts";
import type { McpTool } from "../tool.ts";

export const diffTraces: McpTool = {
  query: diffTracesQuery,
  title: "Diff two runs",
  description: [
    "Did the agent's tool calls change between a good run and a bad one?",
    "For two stored traces it also names the first step at which their contexts part, which is usually why.",
  ].join(" "),
};
