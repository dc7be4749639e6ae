import { planEvictionQuery } from "../../queries/quality/plan-eviction.ts";
import type { McpTool } from "../tool.ts";

export const planEviction: McpTool = {
  query: planEvictionQuery,
  title: "Plan an eviction",
  description:
    "Which messages could this step best do without, to free tokens? Advice only. Calls and results stay paired.",
};
