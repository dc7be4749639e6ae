import { array, type JsonObject, string } from "../json.ts";
import type { ForcedCall } from "../types.ts";
import { field, keyOf } from "./fields.ts";

/** Vertex's clients can send the mode by its number. */
const ANY_MODE: unknown[] = ["ANY", "any", 2];

export function forcedCallOf(body: JsonObject): ForcedCall | undefined {
  const config = field(field(body, "toolConfig"), "functionCallingConfig");
  if (!ANY_MODE.includes(field(config, "mode"))) return undefined;
  const allowed = array(field(config, "allowedFunctionNames"));
  return { path: keyOf(body, "toolConfig"), tool: allowed.length === 1 ? string(allowed[0]) : undefined };
}
