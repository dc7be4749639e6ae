import type { ReplyContent } from "../format.ts";
import { type JsonObject, object, objects, string, sumOf } from "../json.ts";
import { contentBlocks, vendorField } from "./blocks.ts";
import { STREAMED_PART } from "./stream.ts";

export const ownsReply = (body: JsonObject): boolean =>
  (body.finishReason !== undefined && (body.type === "finish" || Array.isArray(body.content))) ||
  body.type === "stream-start" ||
  STREAMED_PART.test(string(body.type) ?? "");

function clearedIn(body: JsonObject): ReplyContent["cleared"] {
  const edits = objects(object(vendorField(body, "contextManagement")).appliedEdits);
  if (edits.length === 0) return undefined;
  return {
    toolResults: sumOf(edits, "clearedToolUses"),
    thinkingTurns: sumOf(edits, "clearedThinkingTurns"),
    tokens: sumOf(edits, "clearedInputTokens"),
  };
}

export function readReply(body: JsonObject): ReplyContent {
  // The reason is a plain string up to AI SDK 5.
  const stopReason = string(object(body.finishReason).unified ?? body.finishReason);
  return {
    id: string(vendorField(body, "responseId") ?? object(body.response).id),
    model: string(object(body.response).modelId),
    blocks: contentBlocks(body.content, { path: "content", role: "assistant" }),
    stopReason,
    cutOff: stopReason === "length",
    refused: stopReason === "content-filter",
    cleared: clearedIn(body),
  };
}
