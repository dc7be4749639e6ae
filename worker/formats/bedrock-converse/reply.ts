import type { ReplyContent } from "../format.ts";
import { isObject, type JsonObject, object, string } from "../json.ts";
import type { Block } from "../types.ts";
import { appendBlocks } from "./blocks.ts";

const EVENTS = ["messageStart", "contentBlockStart", "contentBlockDelta", "messageStop"];

export const ownsReply = (body: JsonObject): boolean =>
  isObject(object(body.output).message) || EVENTS.some((key) => isObject(body[key]));

export function readReply(body: JsonObject): ReplyContent {
  const blocks: Block[] = [];
  appendBlocks(blocks, object(object(body.output).message).content, {
    path: "output.message.content",
    role: "assistant",
  });
  const stopReason = string(body.stopReason);
  return {
    blocks,
    stopReason,
    cutOff: stopReason === "max_tokens" || stopReason === "model_context_window_exceeded",
    refused: ["guardrail_intervened", "content_filtered", "refusal"].includes(stopReason ?? ""),
  };
}
