import { roleOf, toolSchemaBlock } from "../blocks.ts";
import type { RequestContent } from "../format.ts";
import { array, count, type JsonObject, object, objects, omit, string } from "../json.ts";
import type { Block } from "../types.ts";
import { contentBlocks, marked, VENDOR_FIELDS } from "./blocks.ts";

export const ownsRequest = (body: JsonObject): boolean => objects(body.prompt).some((message) => "role" in message);

function toolBlocks(tool: unknown, index: number): Block[] {
  const fields = object(tool);
  return marked([toolSchemaBlock(`tools[${index}]`, string(fields.name), omit(fields, ...VENDOR_FIELDS))], tool);
}

function messageBlocks(message: unknown, index: number): Block[] {
  const { content, role } = object(message);
  const place = { path: `prompt[${index}].content`, message: index, role: roleOf(role) };
  return marked(contentBlocks(content, place), message);
}

export function readRequest(body: JsonObject): RequestContent {
  return {
    messagesKey: "prompt",
    blockKeys: ["tools"],
    blocks: [...array(body.tools).flatMap(toolBlocks), ...array(body.prompt).flatMap(messageBlocks)],
    maxOutputTokens: count(body.maxOutputTokens),
    held: [],
  };
}
