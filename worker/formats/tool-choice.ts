// The setting that forces a tool call, in the shape that several formats share.
import { object, string } from "./json.ts";
import type { ForcedCall } from "./types.ts";

const ANY_TOOL: unknown[] = ["required", "any"];

/** Reads `"required"`, `{ type: "any" }`, and an object that names a tool. `path` is where `choice` was. */
export function forcedBy(choice: unknown, path: string): ForcedCall | undefined {
  const fields = object(choice);
  const tool = string(object(fields.function ?? fields.custom).name ?? fields.name ?? fields.toolName);
  // OpenAI's list of allowed tools has a mode: beside the list in Responses, and one level down in Chat Completions.
  const modes = [choice, fields.type, fields.mode, object(fields.allowed_tools).mode];
  return tool !== undefined || modes.some((mode) => ANY_TOOL.includes(mode)) ? { path, tool } : undefined;
}
