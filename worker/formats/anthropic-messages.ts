import { contentBlocks, marked, reasoningBlock, resultBlocks, roleOf, toolSchemaBlocks } from "./blocks.ts";
import {
  array,
  asText,
  count,
  isObject,
  type JsonObject,
  object,
  objects,
  omit,
  parseJson,
  present,
  string,
} from "./json.ts";
import type { Block, Format, Place } from "./types.ts";

function ownPart(part: JsonObject, place: Place): Block[] | undefined {
  switch (part.type) {
    case "tool_use":
      return [
        { ...place, kind: "tool_call", callId: string(part.id), name: string(part.name), text: asText(part.input) },
      ];
    case "tool_result":
      return resultBlocks(part.content, place, `${place.path}.content`, {
        callId: string(part.tool_use_id),
        isError: part.is_error === true,
      });
    case "thinking":
    case "redacted_thinking":
      return [reasoningBlock(place, string(part.thinking), part.data ?? part.signature)];
    default:
      return undefined;
  }
}

function applyDelta(block: JsonObject, delta: JsonObject): void {
  if (delta.type === "citations_delta") {
    block.citations = [...array(block.citations), delta.citation];
    return;
  }
  // Every other delta names the fields that it extends: text, thinking, signature, partial_json, content.
  for (const [field, piece] of Object.entries(omit(delta, "type", "__proto__"))) {
    if (typeof piece === "string") block[field] = (string(block[field]) ?? "") + piece;
  }
}

function finishBlock({ partial_json: json, ...block }: JsonObject): JsonObject {
  // A call that was cut off keeps the text of its arguments, so that it can be read.
  return typeof json === "string" && json ? { ...block, input: parseJson(json) ?? json } : block;
}

function fold(events: JsonObject[]): { body: JsonObject; finished: boolean } {
  let message: JsonObject = { type: "message" };
  let finished = false;
  const blocks = new Map<unknown, JsonObject>();
  for (const event of events) {
    const block = blocks.get(event.index);
    if (event.type === "message_start") message = object(event.message);
    else if (event.type === "content_block_start") blocks.set(event.index, object(event.content_block));
    else if (event.type === "content_block_delta" && block) applyDelta(block, object(event.delta));
    else if (event.type === "error") message = { ...message, error: event.error };
    else if (event.type === "message_delta") {
      // Its usage is cumulative, and may leave out what has not changed.
      const usage = { ...object(message.usage), ...present(event.usage) };
      message = { ...message, ...omit(event, "type", "delta"), ...object(event.delta), usage };
      finished = true;
    }
  }
  // message_start's output count is a placeholder until message_delta replaces it.
  if (!finished && isObject(message.usage)) message = { ...message, usage: omit(message.usage, "output_tokens") };
  const content = [...array(message.content), ...[...blocks.values()].map(finishBlock)];
  return { body: { ...message, content }, finished };
}

const OWN_PARTS: unknown[] = ["tool_use", "tool_result", "redacted_thinking"];

export const anthropicMessages: Format = {
  name: "anthropic-messages",
  path: /\/messages\/?$/,
  ownsRequest: (body) =>
    Array.isArray(body.messages) &&
    (body.anthropic_version !== undefined ||
      body.system !== undefined ||
      objects(body.tools).some((tool) => "input_schema" in tool) ||
      objects(body.messages).some(({ content }) => objects(content).some((part) => OWN_PARTS.includes(part.type)))),
  ownsReply: (body) => body.type === "message" || body.type === "message_start" || Array.isArray(body.content),

  readRequest: (body) => ({
    messagesKey: "messages",
    blockKeys: ["tools", "system"],
    blocks: [
      ...toolSchemaBlocks(body, "tools"),
      ...contentBlocks(body.system, { path: "system", role: "system" }),
      ...array(body.messages).flatMap((each, index) => {
        const message = object(each);
        const place = { path: `messages[${index}].content`, message: index, role: roleOf(message.role) };
        return marked(contentBlocks(message.content, place, ownPart), message);
      }),
    ],
    maxOutputTokens: count(body.max_tokens),
    held: [],
  }),

  fold,

  readReply: (body) => ({
    blocks: contentBlocks(body.content, { path: "content", role: "assistant" }, ownPart),
    stopReason: string(body.stop_reason),
    cutOff: body.stop_reason === "max_tokens" || body.stop_reason === "model_context_window_exceeded",
    refused: body.stop_reason === "refusal",
  }),
};
