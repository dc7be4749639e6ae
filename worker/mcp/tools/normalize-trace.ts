import { normalizeTraceQuery } from "../../queries/snapshots/normalize-trace.ts";
import type { McpTool } from "../tool.ts";

export const normalizeTrace: McpTool = {
  query: normalizeTraceQuery,
  title: "Normalise a trace",
  description:
    "A run's tool calls as a snapshot in agentsnap's format, with its hash. Takes an inline or a stored trace.",
};
