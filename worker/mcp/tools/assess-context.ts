import { assessContextQuery } from "../../queries/quality/assess-context.ts";
import type { McpTool } from "../tool.ts";

export const assessContext: McpTool = {
  query: assessContextQuery,
  title: "Assess a context",
  description:
    "Is this step's context scattered, repetitive, off task, depleted or full? Gives four scores and named patterns.",
};
