import { validateSnapshotQuery } from "../../queries/snapshots/validate-snapshot.ts";
import type { McpTool } from "../tool.ts";

export const validateSnapshot: McpTool = {
  query: validateSnapshotQuery,
  title: "Validate a snapshot",
  description: "Is this a whole tool-call snapshot, fit to be a baseline? Lists each fault with its place.",
};
