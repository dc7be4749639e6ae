import { contentBlocks, toolSchemaBlocks } from "../blocks.ts";
import type { RequestContent } from "../format.ts";
import { count, type JsonObject, object, string } from "../json.ts";
import type { HeldContext } from "../types.ts";
import { itemBlocks } from "./blocks.ts";

export const ownsRequest = (body: JsonObject): boolean =>
  body.messages === undefined && (Array.isArray(body.input) || typeof body.input === "string");

function heldContext(body: JsonObject): HeldContext[] {
  const ids = {
    previous_response: body.previous_response_id,
    conversation: object(body.conversation).id ?? body.conversation,
    prompt: object(body.prompt).id,
  };
  return Object.entries(ids).flatMap(([kind, id]) => (string(id) ? [{ kind, id } as HeldContext] : []));
}

export function readRequest(body: JsonObject): RequestContent {
  return {
    messagesKey: "input",
    blockKeys: ["tools", "instructions"],
    blocks: [
      ...toolSchemaBlocks(body, "tools"),
      ...contentBlocks(body.instructions, { path: "instructions", role: "system" }),
      ...(Array.isArray(body.input)
        ? body.input.flatMap((item, index) => itemBlocks(item, `input[${index}]`, index))
        : contentBlocks(body.input, { path: "input", message: 0, role: "user" })),
    ],
    maxOutputTokens: count(body.max_output_tokens),
    held: heldContext(body),
  };
}
