// OpenAI Chat Completions, and the many hosts that imitate it.
import {
  contentBlocks,
  inside,
  marked,
  otherBlock,
  reasoningBlock,
  resultBlocks,
  roleOf,
  toolSchemaBlocks,
} from "./blocks.ts";
import { array, asText, count, isObject, type JsonObject, object, objects, parseJson, string } from "./json.ts";
import { foldChatChunks } from "./openai-chat-stream.ts";
import type { Block, Format, Place } from "./types.ts";

export function callBlock(call: JsonObject, place: Place): Block {
  const target = object(call.function ?? call.custom ?? call);
  const text = asText(target.arguments ?? target.input);
  return { ...place, kind: "tool_call", name: string(target.name), callId: string(call.id), text };
}

/** Mistral streams its reasoning as a content part. */
const thinkingPart = (part: JsonObject, place: Place): Block[] | undefined =>
  part.type === "thinking"
    ? [
        reasoningBlock(
          place,
          string(part.thinking) ??
            objects(part.thinking)
              .map((each) => asText(each.text))
              .join(""),
        ),
      ]
    : undefined;

function messageBlocks(message: unknown, path: string, index?: number): Block[] {
  const place: Place = { path, message: index, role: roleOf(object(message).role) };
  if (!isObject(message)) return [otherBlock(place, message)];
  const content = inside(place, ".content");
  if (place.role === "tool") {
    const call = { callId: string(message.tool_call_id), name: string(message.name) };
    return marked(resultBlocks(message.content, content, content.path, call), message);
  }
  const reasoningKey = ["reasoning_content", "reasoning"].find((key) => string(message[key]));
  const blocks = [
    ...(reasoningKey ? [reasoningBlock(inside(place, `.${reasoningKey}`), string(message[reasoningKey]))] : []),
    ...contentBlocks(message.content, content, thinkingPart),
    ...contentBlocks(message.refusal, inside(place, ".refusal")),
    ...array(message.tool_calls).map((call, at) => callBlock(object(call), inside(place, `.tool_calls[${at}]`))),
    ...(isObject(message.function_call) ? [callBlock(message.function_call, inside(place, ".function_call"))] : []),
  ];
  return marked(blocks, message);
}

/** Workers AI's older models have no call ids: the call goes back as the assistant's text, before a bare result. */
function callInText(message: unknown, next: unknown, index: number): Block[] | undefined {
  const [{ role, content, tool_calls }, answer] = [object(message), object(next)];
  if (role !== "assistant" || tool_calls || answer.role !== "tool" || answer.tool_call_id) return undefined;
  const call = object(parseJson(string(content) ?? ""));
  if (typeof call.name !== "string" || call.arguments === undefined) return undefined;
  return [callBlock(call, { path: `messages[${index}].content`, message: index, role })];
}

export const openaiChat: Format = {
  name: "openai-chat",
  path: /\/chat\/completions\/?$/,
  ownsRequest: (body) => Array.isArray(body.messages),
  ownsReply: (body) => Array.isArray(body.choices),

  readRequest: (body) => ({
    messagesKey: "messages",
    blockKeys: ["tools", "functions"],
    blocks: [
      ...toolSchemaBlocks(body, "tools"),
      ...toolSchemaBlocks(body, "functions"),
      ...array(body.messages).flatMap(
        (message, index, all) =>
          callInText(message, all[index + 1], index) ?? messageBlocks(message, `messages[${index}]`, index),
      ),
    ],
    maxOutputTokens: count(body.max_completion_tokens ?? body.max_tokens),
    held: [],
  }),

  fold: foldChatChunks,

  readReply(body) {
    const choices = objects(body.choices);
    const reasons = choices.map((choice) => string(choice.finish_reason));
    return {
      blocks: choices.flatMap((choice, at) =>
        messageBlocks({ ...object(choice.message), role: "assistant" }, `choices[${at}].message`),
      ),
      stopReason: reasons[0],
      cutOff: reasons.some((reason) => reason === "length" || reason === "model_length"),
      refused: reasons.includes("content_filter") || choices.some((choice) => Boolean(object(choice.message).refusal)),
    };
  },
};
