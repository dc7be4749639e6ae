import { searchContextQuery } from "../../queries/search/search-context.ts";
import type { McpTool } from "../tool.ts";

export const searchContext: McpTool = {
  query: searchContextQuery,
  title: "Search the context",
  description: [
    "When did the model first and last see this text?",
    "Also says if a tool returned it and the model never got it. To find a run by id or metadata, use list_traces.",
  ].join(" "),
};
