import { roleOf, toolSchemaBlock } from "../blocks.ts";
import type { RequestContent } from "../format.ts";
import { array, count, isObject, type JsonObject, object, objects, omit, string } from "../json.ts";
import type { Block, Place } from "../types.ts";
import { appendBlocks } from "./blocks.ts";

const OWN_FIELDS = ["modelId", "inferenceConfig", "toolConfig", "additionalModelRequestFields"];

/** Other formats give each content part a type. */
function hasUntypedParts(messages: unknown): boolean {
  const parts = objects(messages).flatMap((message) => objects(message.content));
  return parts.length > 0 && parts.every((part) => part.type === undefined);
}

export const ownsRequest = (body: JsonObject): boolean =>
  Array.isArray(body.messages) &&
  (OWN_FIELDS.some((key) => key in body) || (body.model === undefined && hasUntypedParts(body.messages)));

function toolBlocks(tool: unknown, { path }: Place): Block[] {
  const spec = object(tool).toolSpec ?? object(tool).systemTool ?? tool;
  return [toolSchemaBlock(path, string(object(spec).name), spec)];
}

export function readRequest(body: JsonObject): RequestContent {
  const blocks: Block[] = [];
  const toolConfig = object(body.toolConfig);
  appendBlocks(blocks, toolConfig.tools, { path: "toolConfig.tools", role: "system" }, toolBlocks);
  appendBlocks(blocks, body.system, { path: "system", role: "system" });
  array(body.messages).forEach((each, message) => {
    const { content, role } = object(each);
    appendBlocks(blocks, content, { path: `messages[${message}].content`, message, role: roleOf(role) });
  });
  const config = object(body.inferenceConfig);
  return {
    messagesKey: "messages",
    blockKeys: ["toolConfig", "system"],
    otherParams: Object.fromEntries(
      Object.entries(omit(toolConfig, "tools")).map(([key, value]) => [`toolConfig.${key}`, value]),
    ),
    blocks,
    maxOutputTokens: count(config.maxTokens ?? config.max_new_tokens),
    // The variables fill in a prompt that Bedrock keeps, and that the URL names in place of a model.
    held: isObject(body.promptVariables) ? [{ kind: "prompt", id: "managed prompt" }] : [],
  };
}

export const cacheSettings = (body: JsonObject): JsonObject => ({
  "toolConfig.toolChoice": object(body.toolConfig).toolChoice,
  "additionalModelRequestFields.thinking": object(body.additionalModelRequestFields).thinking,
});
