import { analyzePromptCacheQuery } from "../../queries/cost/analyze-prompt-cache.ts";
import type { McpTool } from "../tool.ts";

export const analyzePromptCache: McpTool = {
  query: analyzePromptCacheQuery,
  title: "Analyse the prompt cache",
  description: [
    "What broke the provider's prompt cache, and what did that cost?",
    "Gives each break with all its causes, their place and text, and the tokens and dollars billed again.",
  ].join(" "),
};
