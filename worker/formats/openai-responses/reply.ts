import type { ReplyContent } from "../format.ts";
import { array, type JsonObject, object, objects, oneOf, string } from "../json.ts";
import { type Block, STATED_MISSES } from "../types.ts";
import { itemBlocks } from "./blocks.ts";

export const ownsReply = (body: JsonObject): boolean =>
  body.object === "response" || Array.isArray(body.output) || Boolean(string(body.type)?.startsWith("response."));

function outputBlocks(body: JsonObject): Block[] {
  const blocks = array(body.output).flatMap((item, at) => {
    // Only an item that the provider has stored can be referred to.
    const itemId = body.store === false ? undefined : string(object(item).id);
    const own = itemBlocks(item, `output[${at}]`);
    return itemId ? own.map((block) => ({ ...block, itemId })) : own;
  });
  // /responses/compact gives back the messages that it keeps. The model wrote only the summary.
  return body.object === "response.compaction" ? blocks.filter((block) => block.isCompaction) : blocks;
}

export function readReply(body: JsonObject): ReplyContent {
  const reason = string(object(body.incomplete_details).reason);
  const parts = objects(body.output).flatMap((item) => objects(item.content));
  return {
    blocks: outputBlocks(body),
    stopReason: reason ?? (body.status === "in_progress" ? undefined : string(body.status)),
    cutOff: reason === "max_output_tokens",
    refused: reason === "content_filter" || parts.some((part) => part.type === "refusal"),
    statedMiss: oneOf(STATED_MISSES, object(body.prompt_cache_diagnostics).reason),
  };
}
