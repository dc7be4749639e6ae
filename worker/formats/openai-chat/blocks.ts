// The messages that requests and replies share.
import { contentBlocks, inside, marked, otherBlock, reasoningBlock, resultBlocks, roleOf, signed } from "../blocks.ts";
import { array, asText, isObject, type JsonObject, object, objects, string } from "../json.ts";
import type { Block, Place } from "../types.ts";

export function callBlock(call: JsonObject, place: Place): Block {
  const target = object(call.function ?? call.custom ?? call);
  const text = asText(target.arguments ?? target.input);
  // Gemini's compatible endpoint puts its signature on the call.
  const signature = object(object(call.extra_content).google).thought_signature;
  return signed({ ...place, kind: "tool_call", name: string(target.name), callId: string(call.id), text }, signature);
}

/** Gateways put another vendor's signed reasoning beside the content: OpenRouter and LiteLLM each in a field of its own. */
const hasSignedReasoning = (message: JsonObject): boolean =>
  [...objects(message.reasoning_details), ...objects(message.thinking_blocks)].some(
    (detail) => Boolean(detail.signature) || Boolean(detail.data),
  );

/** Mistral streams its reasoning as a content part. */
function thinkingPart(part: JsonObject, place: Place): Block[] | undefined {
  if (part.type !== "thinking") return undefined;
  const pieces = objects(part.thinking).map((piece) => asText(piece.text));
  return [reasoningBlock(place, string(part.thinking) ?? pieces.join(""))];
}

export function messageBlocks(message: unknown, path: string, index?: number): Block[] {
  const place: Place = { path, message: index, role: roleOf(object(message).role) };
  if (!isObject(message)) return [otherBlock(place, message)];
  const content = inside(place, ".content");
  if (place.role === "tool") {
    const call = { callId: string(message.tool_call_id), name: string(message.name ?? message.tool_name) };
    return marked(resultBlocks(message.content, content, content.path, call), message);
  }
  // `thinking` is Ollama's name for it, as `tool_name` is above.
  const reasoningKey = ["reasoning_content", "reasoning", "thinking"].find((key) => string(message[key]));
  const blocks = [
    ...(reasoningKey ? [reasoningBlock(inside(place, `.${reasoningKey}`), string(message[reasoningKey]))] : []),
    ...contentBlocks(message.content, content, thinkingPart),
    ...contentBlocks(message.refusal, inside(place, ".refusal")),
    ...array(message.tool_calls).map((call, at) => callBlock(object(call), inside(place, `.tool_calls[${at}]`))),
    ...(isObject(message.function_call) ? [callBlock(message.function_call, inside(place, ".function_call"))] : []),
  ];
  if (blocks[0] && hasSignedReasoning(message)) blocks[0].isSigned = true;
  return marked(blocks, message);
}
