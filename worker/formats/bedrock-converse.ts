// Bedrock's Converse API. Amazon's own models take the same shape at /invoke.
import { foldConverseEvents } from "./bedrock-converse-stream.ts";
import { inside, mediaBlock, otherBlock, reasoningBlock, roleOf } from "./blocks.ts";
import { array, asText, count, isObject, type JsonObject, object, objects, omit, string } from "./json.ts";
import { mediaOf } from "./media.ts";
import type { Block, Format, Place } from "./types.ts";

const MEDIA_KEYS = ["image", "document", "video", "audio"];

const texts = (parts: unknown): string[] => objects(parts).map((part) => asText(part.text));

function fileBlock(file: JsonObject, kind: string, place: Place): Block {
  const source = object(file.source);
  const text = Array.isArray(source.content) ? texts(source.content).join("\n") : string(source.text);
  if (text !== undefined) return { ...place, kind: "text", text };
  const media = mediaOf(file, kind === "image" ? "image" : "file");
  return mediaBlock(place, { ...media, reference: string(object(source.s3Location).uri) });
}

function resultBlocks(result: JsonObject, place: Place): Block[] {
  const parts = array(result.content).flatMap((part, at): Block[] => {
    const own = inside(place, `.toolResult.content[${at}]`);
    return isObject(part) && "json" in part
      ? [{ ...own, kind: "text", text: asText(part.json) }]
      : partBlocks(part, own);
  });
  const text = parts.flatMap((part) => (part.kind === "media" ? [] : part.text)).join("\n");
  return [
    { ...place, kind: "tool_result", callId: string(result.toolUseId), isError: result.status === "error", text },
    ...parts.filter((part) => part.kind === "media"),
  ];
}

function partBlocks(part: unknown, place: Place): Block[] {
  if (!isObject(part))
    return [typeof part === "string" ? { ...place, kind: "text", text: part } : otherBlock(place, part)];
  const { toolUse, toolResult, reasoningContent, guardContent, citationsContent } = part;
  const text = isObject(citationsContent)
    ? texts(citationsContent.content).join("")
    : string(part.text ?? object(object(guardContent).text).text);
  if (text !== undefined) return text ? [{ ...place, kind: "text", text }] : [];
  // A tool that Bedrock runs itself has its call and its result in the assistant's turn.
  if (isObject(toolUse) && toolUse.type !== "server_tool_use") {
    const [callId, name] = [string(toolUse.toolUseId), string(toolUse.name)];
    return [{ ...place, kind: "tool_call", callId, name, text: asText(toolUse.input) }];
  }
  if (isObject(toolResult) && place.role !== "assistant") return resultBlocks(toolResult, { ...place, role: "tool" });
  if (isObject(reasoningContent)) {
    const thought = object(reasoningContent.reasoningText);
    return [reasoningBlock(place, string(thought.text), reasoningContent.redactedContent ?? thought.signature)];
  }
  const owner = object(guardContent ?? part);
  const kind = MEDIA_KEYS.find((key) => isObject(owner[key]));
  return [kind ? fileBlock(object(owner[kind]), kind, place) : otherBlock(place, part)];
}

function toolBlocks(tool: unknown, place: Place): Block[] {
  const spec = object(tool).toolSpec ?? object(tool).systemTool ?? tool;
  return [{ ...place, kind: "tool_schema", name: string(object(spec).name), text: asText(spec) }];
}

/** Adds a list's blocks to `blocks`. A cache point is an item of its own, and marks the block before it. */
function append(blocks: Block[], list: unknown, place: Place, read = partBlocks): void {
  for (const [at, item] of [list ?? []].flat().entries()) {
    const { cachePoint } = object(item);
    const isOnlyPoint = isObject(item) && cachePoint !== undefined && Object.keys(item).length === 1;
    if (!isOnlyPoint)
      for (const block of read(item, Array.isArray(list) ? inside(place, `[${at}]`) : place)) blocks.push(block);
    const last = blocks.at(-1);
    if (cachePoint && last) last.cacheMarker = { ttl: string(object(cachePoint).ttl) };
  }
}

const OWN_FIELDS = ["modelId", "inferenceConfig", "toolConfig", "additionalModelRequestFields"];
const EVENTS = ["messageStart", "contentBlockStart", "contentBlockDelta", "messageStop"];

/** Other formats give each content part a type. */
function hasUntypedParts(messages: unknown): boolean {
  const parts = objects(messages).flatMap((message) => objects(message.content));
  return parts.length > 0 && parts.every((part) => part.type === undefined);
}

export const bedrockConverse: Format = {
  name: "bedrock-converse",
  path: /\/converse(-stream)?\/?$/,
  ownsRequest: (body) =>
    Array.isArray(body.messages) &&
    (OWN_FIELDS.some((key) => key in body) || (body.model === undefined && hasUntypedParts(body.messages))),
  ownsReply: (body) => isObject(object(body.output).message) || EVENTS.some((key) => isObject(body[key])),

  readRequest(body) {
    const blocks: Block[] = [];
    const toolConfig = object(body.toolConfig);
    append(blocks, toolConfig.tools, { path: "toolConfig.tools", role: "system" }, toolBlocks);
    append(blocks, body.system, { path: "system", role: "system" });
    array(body.messages).forEach((each, message) => {
      const { content, role } = object(each);
      append(blocks, content, { path: `messages[${message}].content`, message, role: roleOf(role) });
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
  },

  fold: foldConverseEvents,

  readReply(body) {
    const blocks: Block[] = [];
    append(blocks, object(object(body.output).message).content, { path: "output.message.content", role: "assistant" });
    const stopReason = string(body.stopReason);
    return {
      blocks,
      stopReason,
      cutOff: stopReason === "max_tokens" || stopReason === "model_context_window_exceeded",
      refused: ["guardrail_intervened", "content_filtered", "refusal"].includes(stopReason ?? ""),
    };
  },
};
