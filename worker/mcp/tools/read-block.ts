import { readBlockQuery } from "../../queries/steps/read-block.ts";
import type { McpTool } from "../tool.ts";

export const readBlock: McpTool = {
  query: readBlockQuery,
  title: "Read a block",
  description: [
    "The whole text of one block, message, parameter, response or tool result, in slices.",
    "Use the paths that outlines, stubs and findings give.",
    'Example: {"trace_id":"chat-42","step_index":3,"path":"messages[5]"}',
  ].join(" "),
};
