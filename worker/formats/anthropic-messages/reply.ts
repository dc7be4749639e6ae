import type { ReplyContent } from "../format.ts";
import { type JsonObject, string } from "../json.ts";
import { messageContent } from "./blocks.ts";

export const ownsReply = (body: JsonObject): boolean =>
  body.type === "message" || body.type === "message_start" || Array.isArray(body.content);

export function readReply(body: JsonObject): ReplyContent {
  return {
    blocks: messageContent(body.content, { path: "content", role: "assistant" }),
    stopReason: string(body.stop_reason),
    cutOff: body.stop_reason === "max_tokens" || body.stop_reason === "model_context_window_exceeded",
    refused: body.stop_reason === "refusal",
  };
}
