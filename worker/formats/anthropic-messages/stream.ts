import type { FoldedStream } from "../format.ts";
import { array, isObject, type JsonObject, object, omit, parseJson, present, string } from "../json.ts";

function applyDelta(block: JsonObject, delta: JsonObject): void {
  if (delta.type === "citations_delta") {
    block.citations = [...array(block.citations), delta.citation];
    return;
  }
  // Every other delta names the fields that it extends: text, thinking, signature, partial_json, content.
  for (const [field, piece] of Object.entries(omit(delta, "type", "__proto__"))) {
    if (typeof piece === "string") block[field] = (string(block[field]) ?? "") + piece;
  }
}

function finishBlock({ partial_json: json, ...block }: JsonObject): JsonObject {
  // A call that was cut off keeps the text of its arguments, so that it can be read.
  return typeof json === "string" && json ? { ...block, input: parseJson(json) ?? json } : block;
}

export function foldStream(events: JsonObject[]): FoldedStream {
  let message: JsonObject = { type: "message" };
  let finished = false;
  const blocks = new Map<unknown, JsonObject>();
  for (const event of events) {
    const block = blocks.get(event.index);
    if (event.type === "message_start") message = object(event.message);
    else if (event.type === "content_block_start") blocks.set(event.index, object(event.content_block));
    else if (event.type === "content_block_delta" && block) applyDelta(block, object(event.delta));
    else if (event.type === "error") message = { ...message, error: event.error };
    else if (event.type === "message_delta") {
      // Its usage is cumulative, and may leave out what has not changed.
      const usage = { ...object(message.usage), ...present(event.usage) };
      message = { ...message, ...omit(event, "type", "delta"), ...object(event.delta), usage };
      finished = true;
    }
  }
  // message_start's output count is a placeholder until message_delta replaces it.
  if (!finished && isObject(message.usage)) message = { ...message, usage: omit(message.usage, "output_tokens") };
  const content = [...array(message.content), ...[...blocks.values()].map(finishBlock)];
  return { body: { ...message, content }, finished };
}
