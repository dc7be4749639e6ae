// Turns the content parts that several formats share into blocks.
import { array, asText, isObject, type JsonObject, object, omit, string } from "./json.ts";
import { describeMedia, mediaOf, withoutMedia } from "./media.ts";
import type { Block, Choice, Media, Place, Role } from "./types.ts";

const MARKER_KEYS = ["cache_control", "prompt_cache_breakpoint"];
const COMPACTION_PARTS: unknown[] = ["compaction", "compaction_summary"];
const TEXT_PARTS = new Set(["text", "input_text", "output_text", "refusal"]);
const IMAGE_PARTS = new Set(["image", "image_url", "input_image", "computer_screenshot"]);
const FILE_PARTS = new Set(["document", "file", "input_file", "input_audio", "video_url", "container_upload"]);

export function roleOf(role: unknown): Role {
  const name = string(role)?.toLowerCase();
  if (name === "system" || name === "developer") return "system";
  if (name === "tool" || name === "function") return "tool";
  return name === "user" || name === "assistant" ? name : "other";
}

export const inside = (place: Place, step: string): Place => ({ ...place, path: place.path + step });

export const inChoice = (choice: Choice, blocks: Block[]): Block[] => blocks.map((block) => ({ ...block, choice }));

/** Notes `owner`'s cache marker, if it has one, on the last of the blocks made from it. */
export function marked(blocks: Block[], owner: JsonObject): Block[] {
  const marker = MARKER_KEYS.map((key) => owner[key]).find(Boolean);
  const last = blocks.at(-1);
  if (marker && last) last.cacheMarker = { ttl: string(object(marker).ttl) };
  return blocks;
}

/** Keeps a part that no format knows, as its JSON. */
export function otherBlock(place: Place, value: unknown): Block {
  const content = isObject(value) ? omit(value, ...MARKER_KEYS) : value;
  const block: Block = { ...place, kind: "other", text: asText(withoutMedia(content)) };
  // Anthropic's part and OpenAI's item have the same type, and gateways pass them on in other formats.
  if (COMPACTION_PARTS.includes(object(value).type)) block.isCompaction = true;
  return block;
}

/** Notes on a block that it came with a signature, if it did. */
export const signed = (block: Block, signature: unknown): Block => (signature ? { ...block, isSigned: true } : block);

/** Marks the messages' blocks that the latest summary replaces. Of what stands before it, Claude reads only the system prompt. */
export function hideCompacted(blocks: Block[]): Block[] {
  const summary = blocks.findLastIndex((block) => block.isCompaction);
  if (summary < 0) return blocks;
  const firstTurn = blocks.findIndex((block) => block.role !== "system");
  return blocks.map((block, index) => {
    const isPrompt = block.role === "system" && index < firstTurn;
    return index < summary && !isPrompt ? { ...block, isUnseen: true } : block;
  });
}

/** Encrypted reasoning is as long as real text and says nothing, so only its length is kept. */
export const reasoningBlock = (place: Place, text: string | undefined, encrypted?: unknown): Block => ({
  ...place,
  kind: "reasoning",
  text: text || `[encrypted reasoning, ${asText(encrypted).length} characters]`,
});

export const mediaBlock = (place: Place, media: Media): Block => ({
  ...place,
  kind: "media",
  text: describeMedia(media),
  media,
});

function commonPart(part: JsonObject, place: Place): Block {
  const type = string(part.type) ?? "text";
  const text = string(part.text ?? part.refusal);
  if (TEXT_PARTS.has(type) && text !== undefined) return { ...place, kind: "text", text };
  const source = object(part.source);
  if (source.type === "text" && typeof source.data === "string") return { ...place, kind: "text", text: source.data };
  if (source.type === "content" || !(IMAGE_PARTS.has(type) || FILE_PARTS.has(type))) return otherBlock(place, part);
  return mediaBlock(place, mediaOf(part, IMAGE_PARTS.has(type) ? "image" : "file"));
}

type PartReader = (part: JsonObject, place: Place) => Block[] | undefined;

/** The blocks of a `content` field. `readPart` reads the parts that are particular to one format. */
export function contentBlocks(content: unknown, place: Place, readPart?: PartReader): Block[] {
  if (content == null || content === "") return [];
  if (typeof content === "string") return [{ ...place, kind: "text", text: content }];
  if (Array.isArray(content)) {
    return content.flatMap((part, index) => contentBlocks(part, inside(place, `[${index}]`), readPart));
  }
  if (!isObject(content)) return [otherBlock(place, content)];
  return marked(readPart?.(content, place) ?? [commonPart(content, place)], content);
}

/** One block for a tool's result, however many text parts hold it, then one for each image or file in it. */
export function resultBlocks(
  content: unknown,
  place: Place,
  contentPath: string,
  call: Pick<Block, "callId" | "name" | "isError">,
): Block[] {
  const parts = contentBlocks(content, { ...place, role: "tool", path: contentPath });
  const allKnown = parts.every((part) => part.kind !== "other") || array(content).some((part) => object(part).type);
  const texts = parts.filter((part) => part.kind !== "media").map((part) => part.text);
  const cacheMarker = parts.findLast((part) => part.cacheMarker)?.cacheMarker;
  const text = allKnown ? texts.join("\n") : asText(content);
  return [
    { ...place, ...call, role: "tool", kind: "tool_result", text, cacheMarker },
    ...parts.filter((part) => part.kind === "media"),
  ];
}

/** A tool that the caller defines has one of these words. A built-in one has only a type and its settings. */
const DEFINITION = /"(function|parameters|input_schema|inputSchema|description)"/;

export function toolSchemaBlock(path: string, name: string | undefined, schema: unknown): Block {
  const text = asText(schema);
  const block: Block = { path, role: "system", kind: "tool_schema", name, text };
  // The JSON is searched whole, because wrappers put these fields at any depth.
  if (!DEFINITION.test(text)) block.isBuiltIn = true;
  if (text.includes('"defer_loading":true')) block.isDeferred = true;
  return block;
}

/** A namespace is a block of its own, and so is each function in it, since each can be deferred and called by itself. */
function namespaceBlocks(namespace: JsonObject, path: string): Block[] {
  const heading = toolSchemaBlock(path, string(namespace.name), omit(namespace, "tools", ...MARKER_KEYS));
  return [{ ...heading, isBuiltIn: true }, ...toolSchemaBlocks(namespace.tools, `${path}.tools`)];
}

/** A list of tools, as OpenAI and Anthropic write them. */
export function toolSchemaBlocks(tools: unknown, listPath: string): Block[] {
  return array(tools).flatMap((each, index) => {
    const tool = object(each);
    const path = `${listPath}[${index}]`;
    if (tool.type === "namespace") return marked(namespaceBlocks(tool, path), tool);
    const name = string(object(tool.function ?? tool.custom).name ?? tool.name ?? tool.server_label ?? tool.type);
    const schema = isObject(each) ? omit(each, ...MARKER_KEYS) : each;
    return marked([toolSchemaBlock(path, name, schema)], tool);
  });
}
