import { contentBlocks, hideCompacted, marked, roleOf, toolSchemaBlocks } from "../blocks.ts";
import type { RequestContent } from "../format.ts";
import { array, count, type JsonObject, object, objects, string } from "../json.ts";
import type { Block, HeldContext } from "../types.ts";
import { messageContent } from "./blocks.ts";

const OWN_PARTS: unknown[] = ["tool_use", "tool_result", "redacted_thinking"];

function threadOf(body: JsonObject): HeldContext[] {
  const id = string(object(body.thread).previous_message_id);
  return id ? [{ kind: "thread", id, keepsInstructions: true }] : [];
}

export const ownsRequest = (body: JsonObject): boolean =>
  Array.isArray(body.messages) &&
  (body.anthropic_version !== undefined ||
    body.system !== undefined ||
    threadOf(body).length > 0 ||
    objects(body.tools).some((tool) => "input_schema" in tool) ||
    objects(body.messages).some(({ content }) => objects(content).some((part) => OWN_PARTS.includes(part.type))));

function conversationBlocks(messages: JsonObject[]): Block[] {
  const lastOfUser = messages.findLastIndex(({ role }) => role === "user");
  const blocks = messages.flatMap((message, index) => {
    const place = { path: `messages[${index}].content`, message: index, role: roleOf(message.role) };
    const own = marked(messageContent(message.content, place), message);
    const isCleared = message.clear_at === "next_user_message" && index < lastOfUser;
    return isCleared ? own.map((block): Block => ({ ...block, isUnseen: true })) : own;
  });
  return hideCompacted(blocks);
}

const sparedTools = (body: JsonObject): string[] =>
  objects(object(body.context_management).edits)
    .flatMap((edit) => array(edit.exclude_tools))
    .flatMap((name) => string(name) ?? []);

export function readRequest(body: JsonObject): RequestContent {
  return {
    messagesKey: "messages",
    blockKeys: ["tools", "system"],
    blocks: [
      ...toolSchemaBlocks(body.tools, "tools"),
      ...contentBlocks(body.system, { path: "system", role: "system" }),
      ...conversationBlocks(array(body.messages).map(object)),
    ],
    maxOutputTokens: count(body.max_tokens),
    held: threadOf(body),
    sparedTools: sparedTools(body),
  };
}

export const cacheSettings = (body: JsonObject): JsonObject => ({
  tool_choice: body.tool_choice,
  thinking: body.thinking,
  "output_config.effort": object(body.output_config).effort,
  "output_config.format": object(body.output_config).format,
  speed: body.speed,
});
