import type { ReplyContent } from "../format.ts";
import { array, type JsonObject, object, objects, string } from "../json.ts";
import { itemBlocks } from "./blocks.ts";

export const ownsReply = (body: JsonObject): boolean =>
  body.object === "response" || Array.isArray(body.output) || Boolean(string(body.type)?.startsWith("response."));

export function readReply(body: JsonObject): ReplyContent {
  const reason = string(object(body.incomplete_details).reason);
  const parts = objects(body.output).flatMap((item) => objects(item.content));
  return {
    blocks: array(body.output).flatMap((item, at) => itemBlocks(item, `output[${at}]`)),
    stopReason: reason ?? (body.status === "in_progress" ? undefined : string(body.status)),
    cutOff: reason === "max_output_tokens",
    refused: reason === "content_filter" || parts.some((part) => part.type === "refusal"),
  };
}
