import { getFleetHealthQuery } from "../../queries/quality/get-fleet-health.ts";
import type { McpTool } from "../tool.ts";

export const getFleetHealth: McpTool = {
  query: getFleetHealthQuery,
  title: "Get fleet health",
  description:
    "Which agents are doing worst? Ranks them by findings and context quality, with cache hit rate, cost and worst traces.",
};
