import { type JsonObject, object, string } from "../json.ts";
import type { ForcedCall } from "../types.ts";

export function forcedCallOf(body: JsonObject): ForcedCall | undefined {
  const { any, tool } = object(object(body.toolConfig).toolChoice);
  return any || tool ? { path: "toolConfig.toolChoice", tool: string(object(tool).name) } : undefined;
}
