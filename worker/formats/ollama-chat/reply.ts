import type { ReplyContent } from "../format.ts";
import { isObject, type JsonObject, object, string } from "../json.ts";
import { messageBlocks } from "../openai-chat/blocks.ts";

export const ownsReply = (body: JsonObject): boolean => typeof body.done === "boolean" && isObject(body.message);

export function readReply(body: JsonObject): ReplyContent {
  const stopReason = string(body.done_reason);
  return {
    blocks: messageBlocks({ ...object(body.message), role: "assistant" }, "message"),
    stopReason,
    cutOff: stopReason === "length",
    refused: false,
  };
}
