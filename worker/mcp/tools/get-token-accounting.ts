import { getTokenAccountingQuery } from "../../queries/cost/get-token-accounting.ts";
import type { McpTool } from "../tool.ts";

export const getTokenAccounting: McpTool = {
  query: getTokenAccountingQuery,
  title: "Account for tokens",
  description: [
    "Where a run's tokens and dollars went. prompt_tokens is the whole input, cached tokens included, and null is unknown.",
    "Groups by step, agent and model are as the provider reported. Those by tool, role and label are estimated shares.",
  ].join(" "),
};
