import { contentBlocks, marked, roleOf, toolSchemaBlocks } from "../blocks.ts";
import type { RequestContent } from "../format.ts";
import { array, count, type JsonObject, object, objects } from "../json.ts";
import type { Block } from "../types.ts";
import { messageContent } from "./blocks.ts";

const OWN_PARTS: unknown[] = ["tool_use", "tool_result", "redacted_thinking"];

export const ownsRequest = (body: JsonObject): boolean =>
  Array.isArray(body.messages) &&
  (body.anthropic_version !== undefined ||
    body.system !== undefined ||
    objects(body.tools).some((tool) => "input_schema" in tool) ||
    objects(body.messages).some(({ content }) => objects(content).some((part) => OWN_PARTS.includes(part.type))));

function messageBlocks(each: unknown, index: number): Block[] {
  const message = object(each);
  const place = { path: `messages[${index}].content`, message: index, role: roleOf(message.role) };
  return marked(messageContent(message.content, place), message);
}

export function readRequest(body: JsonObject): RequestContent {
  return {
    messagesKey: "messages",
    blockKeys: ["tools", "system"],
    blocks: [
      ...toolSchemaBlocks(body, "tools"),
      ...contentBlocks(body.system, { path: "system", role: "system" }),
      ...array(body.messages).flatMap(messageBlocks),
    ],
    maxOutputTokens: count(body.max_tokens),
    held: [],
  };
}

export const cacheSettings = (body: JsonObject): JsonObject => ({
  tool_choice: body.tool_choice,
  thinking: body.thinking,
  "output_config.effort": object(body.output_config).effort,
});
