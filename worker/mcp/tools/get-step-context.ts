import { getStepContextQuery } from "../../queries/steps/get-step-context.ts";
import type { McpTool } from "../tool.ts";

export const getStepContext: McpTool = {
  query: getStepContextQuery,
  title: "Get a step's context",
  description: [
    "Exactly what the model was sent in one call, and its response.",
    "view=messages gives the provider's own messages, and each tool result as returned beside as inserted.",
    "view=outline gives a line per block: start there for a large context.",
    "view=raw gives the exact request, in pages whose text joins.",
    "An item too large for a page is a stub that names its read_block call.",
  ].join(" "),
};
