import type { ReplyContent } from "../format.ts";
import { type JsonObject, object, objects, oneOf, string, sumOf } from "../json.ts";
import { STATED_MISSES } from "../types.ts";
import { messageContent } from "./blocks.ts";

export const ownsReply = (body: JsonObject): boolean =>
  body.type === "message" || body.type === "message_start" || Array.isArray(body.content);

/** What context editing took out of the request, and the thinking that was dropped because it failed a check. */
function clearedIn(body: JsonObject): ReplyContent["cleared"] {
  const edits = objects(object(body.context_management).applied_edits);
  const dropped = objects(body.input_transformations).filter(({ type }) => type === "thinking_dropped");
  if (edits.length + dropped.length === 0) return undefined;
  // A path is `messages.3.content.0`, and one turn can lose several blocks.
  const droppedTurns = new Set(dropped.map(({ path }) => string(path)?.split(".")[1]));
  return {
    toolResults: sumOf(edits, "cleared_tool_uses"),
    thinkingTurns: sumOf(edits, "cleared_thinking_turns") + droppedTurns.size,
    tokens: sumOf(edits, "cleared_input_tokens"),
  };
}

export function readReply(body: JsonObject): ReplyContent {
  return {
    blocks: messageContent(body.content, { path: "content", role: "assistant" }),
    stopReason: string(body.stop_reason),
    cutOff: body.stop_reason === "max_tokens" || body.stop_reason === "model_context_window_exceeded",
    refused: body.stop_reason === "refusal",
    cleared: clearedIn(body),
    statedMiss: oneOf(STATED_MISSES, object(object(body.diagnostics).cache_miss_reason).type),
  };
}
