// The content parts that requests and replies share.
import { inside, mediaBlock, otherBlock, reasoningBlock, signed } from "../blocks.ts";
import { array, asText, isObject, type JsonObject, object, objects, omit, string } from "../json.ts";
import { mediaOf } from "../media.ts";
import type { Block, Place } from "../types.ts";

/** What a part says to one vendor, or what that vendor said of it. Neither is content. */
export const VENDOR_FIELDS = ["providerOptions", "providerMetadata"];
const FILE_PART = /^(media|(reasoning-)?file|(file|image)-(data|url|id|file-id))$/;

const SIGNATURES = ["signature", "redactedData", "thoughtSignature", "reasoningEncryptedContent"];

/** The value of a vendor's own field on a request, a reply, a tool or a part, whichever vendor that is. */
export function vendorField(owner: unknown, name: string): unknown {
  const { providerOptions, providerMetadata } = object(owner);
  const ofVendors = objects(Object.values(object(providerOptions ?? providerMetadata)));
  return ofVendors.map((fields) => fields[name]).find(Boolean);
}

/** A cache marker is among the options for one vendor, under that vendor's name for it. */
export function marked(blocks: Block[], owner: unknown): Block[] {
  const marker = objects(Object.values(object(object(owner).providerOptions)))
    .map((options) => options.cacheControl ?? options.cache_control ?? options.cachePoint)
    .find(Boolean);
  const last = blocks.at(-1);
  if (marker && last) last.cacheMarker = { ttl: string(object(marker).ttl) };
  return blocks;
}

function fileBlock(part: JsonObject, place: Place): Block {
  const data = object(part.data);
  if (typeof data.text === "string") return { ...place, kind: "text", text: data.text };
  const media = mediaOf(part, string(part.mediaType) ?? (asText(part.type).startsWith("image") ? "image" : "file"));
  if (media.sha256) return mediaBlock(place, media);
  return mediaBlock(place, {
    ...media,
    reference: media.reference ?? asText(data.reference ?? part.fileId ?? part.data),
  });
}

function resultBlocks(part: JsonObject, place: Place): Block[] {
  const output = object(part.output);
  const parts = output.type === "content" ? contentBlocks(output.value, inside(place, ".output.value")) : undefined;
  const text =
    parts?.flatMap((each) => (each.kind === "media" ? [] : each.text)).join("\n") ??
    asText("value" in output ? output.value : part.output);
  const call = { callId: string(part.toolCallId), name: string(part.toolName) };
  const result: Block = {
    ...place,
    ...call,
    kind: "tool_result",
    isError: asText(output.type).startsWith("error"),
    text,
  };
  return marked([result, ...(parts ?? []).filter((each) => each.kind === "media")], output);
}

function partBlocks(part: unknown, place: Place): Block[] {
  if (!isObject(part)) return [otherBlock(place, part)];
  const { type, text } = part;
  // Claude's summary is a text part that only its vendor's field tells from others.
  if (vendorField(part, "type") === "compaction") return [otherBlock(place, { type: "compaction", content: text })];
  if (type === "text" && typeof text === "string") return text ? [{ ...place, kind: "text", text }] : [];
  if (type === "reasoning") return [reasoningBlock(place, string(text), part.providerOptions ?? part.providerMetadata)];
  if (FILE_PART.test(asText(type))) return [fileBlock(part, place)];
  // A tool that the provider runs itself has its call and its result in the assistant's turn.
  if (type === "tool-call" && !part.providerExecuted) {
    const call = { callId: string(part.toolCallId), name: string(part.toolName) };
    return [{ ...place, kind: "tool_call", ...call, text: asText(part.input) }];
  }
  if (type === "tool-result" && place.role !== "assistant") return resultBlocks(part, { ...place, role: "tool" });
  return [otherBlock(place, omit(part, ...VENDOR_FIELDS))];
}

export function contentBlocks(content: unknown, place: Place): Block[] {
  if (typeof content === "string") return partBlocks({ type: "text", text: content }, place);
  return array(content).flatMap((part, at) => {
    const isSigned = SIGNATURES.some((name) => vendorField(part, name));
    const blocks = partBlocks(part, inside(place, `[${at}]`)).map((block) => signed(block, isSigned));
    return marked(blocks, part);
  });
}
