import { diffStepContextsQuery } from "../../queries/steps/diff-step-contexts.ts";
import type { McpTool } from "../tool.ts";

export const diffStepContexts: McpTool = {
  query: diffStepContextsQuery,
  title: "Compare two steps",
  description: [
    "What changed between two model calls: messages added, removed, changed or moved, and changes to the system prompt,",
    "tools and parameters. Content is matched by what it says, not by position. Edits come as [-old-]{+new+}.",
    'Example: {"trace_id":"chat-42","step_a":2,"step_b":3}',
  ].join(" "),
};
