import { hideCompacted, roleOf, toolSchemaBlock } from "../blocks.ts";
import type { RequestContent } from "../format.ts";
import { array, count, type JsonObject, object, objects, omit, string } from "../json.ts";
import type { Block, HeldContext } from "../types.ts";
import { contentBlocks, marked, VENDOR_FIELDS, vendorField } from "./blocks.ts";

export const ownsRequest = (body: JsonObject): boolean => objects(body.prompt).some((message) => "role" in message);

function toolBlocks(tool: unknown, index: number): Block[] {
  const fields = object(tool);
  const block = toolSchemaBlock(`tools[${index}]`, string(fields.name), omit(fields, ...VENDOR_FIELDS));
  if (vendorField(tool, "deferLoading")) block.isDeferred = true;
  return marked([block], tool);
}

function messageBlocks(message: unknown, index: number): Block[] {
  const { content, role } = object(message);
  const place = { path: `prompt[${index}].content`, message: index, role: roleOf(role) };
  return marked(contentBlocks(content, place), message);
}

function heldContext(body: JsonObject): HeldContext[] {
  const response = string(vendorField(body, "previousResponseId"));
  if (response) return [{ kind: "previous_response", id: response }];
  const conversation = string(vendorField(body, "conversation"));
  return conversation ? [{ kind: "conversation", id: conversation }] : [];
}

export function readRequest(body: JsonObject): RequestContent {
  const edits = objects(object(vendorField(body, "contextManagement")).edits);
  return {
    messagesKey: "prompt",
    blockKeys: ["tools"],
    blocks: [...array(body.tools).flatMap(toolBlocks), ...hideCompacted(array(body.prompt).flatMap(messageBlocks))],
    maxOutputTokens: count(body.maxOutputTokens),
    held: heldContext(body),
    sparedTools: edits.flatMap((edit) => array(edit.excludeTools)).flatMap((name) => string(name) ?? []),
    mayTruncate: vendorField(body, "truncation") === "auto" || undefined,
  };
}
