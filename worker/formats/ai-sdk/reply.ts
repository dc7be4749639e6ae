import type { ReplyContent } from "../format.ts";
import { type JsonObject, object, string } from "../json.ts";
import { contentBlocks } from "./blocks.ts";
import { STREAMED_PART } from "./stream.ts";

export const ownsReply = (body: JsonObject): boolean =>
  (body.finishReason !== undefined && (body.type === "finish" || Array.isArray(body.content))) ||
  body.type === "stream-start" ||
  STREAMED_PART.test(string(body.type) ?? "");

export function readReply(body: JsonObject): ReplyContent {
  // The reason is a plain string up to AI SDK 5.
  const stopReason = string(object(body.finishReason).unified ?? body.finishReason);
  return {
    id: string(object(body.response).id),
    model: string(object(body.response).modelId),
    blocks: contentBlocks(body.content, { path: "content", role: "assistant" }),
    stopReason,
    cutOff: stopReason === "length",
    refused: stopReason === "content-filter",
  };
}
