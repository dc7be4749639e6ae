import { contentBlocks, otherBlock, signed, toolSchemaBlocks } from "../blocks.ts";
import type { RequestContent } from "../format.ts";
import { count, type JsonObject, object, string } from "../json.ts";
import type { Block, HeldContext, Place } from "../types.ts";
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

/** An item of the input. Some kinds are never in a reply. */
function inputBlocks(each: unknown, message: number): Block[] {
  const item = object(each);
  const place: Place = { path: `input[${message}]`, message, role: "assistant" };
  const id = string(item.id);
  // The type of a reference is optional.
  const isReference = item.type === "item_reference" || (item.type == null && item.role === undefined);
  if (isReference && id) return [{ ...otherBlock(place, item), refersTo: id }];
  // It asks the provider for a summary, and is no part of the conversation.
  if (item.type === "compaction_trigger") return [{ ...otherBlock({ ...place, role: "other" }, item), isUnseen: true }];
  if (item.type === "additional_tools") {
    return toolSchemaBlocks(item.tools, `${place.path}.tools`).map((block) => ({ ...block, message }));
  }
  const blocks = itemBlocks(each, place.path, message);
  // The provider finds stored reasoning by its id, so the encrypted content need not come back.
  return item.type === "reasoning" ? blocks.map((block) => signed(block, id)) : blocks;
}

export function readRequest(body: JsonObject): RequestContent {
  return {
    messagesKey: "input",
    blockKeys: ["tools", "instructions"],
    blocks: [
      ...toolSchemaBlocks(body.tools, "tools"),
      ...contentBlocks(body.instructions, { path: "instructions", role: "system" }),
      ...(Array.isArray(body.input)
        ? body.input.flatMap(inputBlocks)
        : contentBlocks(body.input, { path: "input", message: 0, role: "user" })),
    ],
    maxOutputTokens: count(body.max_output_tokens),
    held: heldContext(body),
    mayTruncate: body.truncation === "auto" || undefined,
  };
}
