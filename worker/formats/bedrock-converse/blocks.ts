// The content parts that requests and replies share.
import { inside, mediaBlock, otherBlock, reasoningBlock, signed } from "../blocks.ts";
import { array, asText, isObject, type JsonObject, object, objects, string } from "../json.ts";
import { mediaOf } from "../media.ts";
import type { Block, Place } from "../types.ts";

const MEDIA_KEYS = ["image", "document", "video", "audio"];

const texts = (parts: unknown): string[] => objects(parts).map((part) => asText(part.text));

function fileBlock(file: JsonObject, kind: string, place: Place): Block {
  const source = object(file.source);
  const text = Array.isArray(source.content) ? texts(source.content).join("\n") : string(source.text);
  if (text !== undefined) return { ...place, kind: "text", text };
  const media = mediaOf(file, kind === "image" ? "image" : "file");
  return mediaBlock(place, { ...media, reference: string(object(source.s3Location).uri) });
}

function resultBlocks(result: JsonObject, place: Place): Block[] {
  const parts = array(result.content).flatMap((part, at): Block[] => {
    const partPlace = inside(place, `.toolResult.content[${at}]`);
    return isObject(part) && "json" in part
      ? [{ ...partPlace, kind: "text", text: asText(part.json) }]
      : partBlocks(part, partPlace);
  });
  const text = parts.flatMap((part) => (part.kind === "media" ? [] : part.text)).join("\n");
  return [
    { ...place, kind: "tool_result", callId: string(result.toolUseId), isError: result.status === "error", text },
    ...parts.filter((part) => part.kind === "media"),
  ];
}

function partBlocks(part: unknown, place: Place): Block[] {
  if (!isObject(part))
    return [typeof part === "string" ? { ...place, kind: "text", text: part } : otherBlock(place, part)];
  const { toolUse, toolResult, reasoningContent, guardContent, citationsContent } = part;
  const text = isObject(citationsContent)
    ? texts(citationsContent.content).join("")
    : string(part.text ?? object(object(guardContent).text).text);
  if (text !== undefined) return text ? [{ ...place, kind: "text", text }] : [];
  // A tool that Bedrock runs itself has its call and its result in the assistant's turn.
  if (isObject(toolUse) && toolUse.type !== "server_tool_use") {
    const call = { callId: string(toolUse.toolUseId), name: string(toolUse.name) };
    return [{ ...place, kind: "tool_call", ...call, text: asText(toolUse.input) }];
  }
  if (isObject(toolResult) && place.role !== "assistant") return resultBlocks(toolResult, { ...place, role: "tool" });
  if (isObject(reasoningContent)) {
    const thought = object(reasoningContent.reasoningText);
    const signature = reasoningContent.redactedContent ?? thought.signature;
    return [signed(reasoningBlock(place, string(thought.text), signature), signature)];
  }
  const owner = object(guardContent ?? part);
  const kind = MEDIA_KEYS.find((key) => isObject(owner[key]));
  return [kind ? fileBlock(object(owner[kind]), kind, place) : otherBlock(place, part)];
}

/** Adds a list's blocks to `blocks`. A cache point is an item of its own, and marks the block before it. */
export function appendBlocks(blocks: Block[], list: unknown, place: Place, read = partBlocks): void {
  for (const [at, item] of [list ?? []].flat().entries()) {
    const { cachePoint } = object(item);
    const isOnlyPoint = isObject(item) && cachePoint !== undefined && Object.keys(item).length === 1;
    const itemPlace = Array.isArray(list) ? inside(place, `[${at}]`) : place;
    for (const block of isOnlyPoint ? [] : read(item, itemPlace)) blocks.push(block);
    const last = blocks.at(-1);
    if (cachePoint && last) last.cacheMarker = { ttl: string(object(cachePoint).ttl) };
  }
}
