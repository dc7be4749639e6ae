// The Vercel AI Gateway's own format: the AI SDK's prompt, result and stream parts as JSON.
import { inside, mediaBlock, otherBlock, reasoningBlock, roleOf } from "./blocks.ts";
import { array, asText, count, isObject, type JsonObject, object, objects, omit, string } from "./json.ts";
import { mediaOf } from "./media.ts";
import type { Block, Format, Place } from "./types.ts";

const OPTIONS = ["providerOptions", "providerMetadata"];
const FILE_PART = /^(media|(reasoning-)?file|(file|image)-(data|url|id|file-id))$/;

/** A cache marker is among the options for one vendor, under that vendor's name for it. */
function marked(blocks: Block[], owner: unknown): Block[] {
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
  if (type === "text" && typeof text === "string") return text ? [{ ...place, kind: "text", text }] : [];
  if (type === "reasoning") return [reasoningBlock(place, string(text), part.providerOptions ?? part.providerMetadata)];
  if (FILE_PART.test(asText(type))) return [fileBlock(part, place)];
  // A tool that the provider runs itself has its call and its result in the assistant's turn.
  if (type === "tool-call" && !part.providerExecuted) {
    const [callId, name] = [string(part.toolCallId), string(part.toolName)];
    return [{ ...place, kind: "tool_call", callId, name, text: asText(part.input) }];
  }
  if (type === "tool-result" && place.role !== "assistant") return resultBlocks(part, { ...place, role: "tool" });
  return [otherBlock(place, omit(part, ...OPTIONS))];
}

function contentBlocks(content: unknown, place: Place): Block[] {
  if (typeof content === "string") return partBlocks({ type: "text", text: content }, place);
  return array(content).flatMap((part, at) => marked(partBlocks(part, inside(place, `[${at}]`)), part));
}

const STREAMED_PART = /^(text|reasoning|tool-input)-(start|delta|end)$/;

function fold(events: JsonObject[]): { body: JsonObject; finished: boolean } {
  const fields = new Map<string, unknown>();
  const content: JsonObject[] = [];
  const open = new Map<string, JsonObject>();
  for (const { type, ...event } of events) {
    const [, kind, stage] = STREAMED_PART.exec(asText(type)) ?? [];
    if (kind) {
      const key = `${kind} ${asText(event.id)}`;
      const isCall = kind === "tool-input";
      // Ids are used again once their part has ended.
      let part = stage === "start" ? undefined : open.get(key);
      if (!part) {
        part = isCall ? { type: "tool-call", toolCallId: event.id, input: "" } : { type: kind, text: "" };
        open.set(key, part);
        content.push(part);
      }
      const target = isCall ? "input" : "text";
      Object.assign(part, omit(event, "id", "delta", "__proto__"), {
        [target]: asText(part[target]) + asText(event.delta),
      });
    } else if (type === "tool-call") {
      const draft = open.get(`tool-input ${asText(event.toolCallId)}`);
      if (draft) Object.assign(draft, omit(event, "__proto__"));
      else content.push({ type, ...event });
    } else if (type === "response-metadata") fields.set("response", event);
    else if (type === "finish" || type === "stream-start" || type === "error") {
      for (const [key, value] of Object.entries(event)) fields.set(key, value);
    } else if (type !== "raw" && type !== "ping") content.push({ type, ...event });
  }
  return { body: { ...Object.fromEntries(fields), content }, finished: events.some(({ type }) => type === "finish") };
}

export const aiSdk: Format = {
  name: "ai-sdk",
  path: /\/language-model(\/|$)/,
  ownsRequest: (body) => objects(body.prompt).some((message) => "role" in message),
  ownsReply: (body) =>
    (body.finishReason !== undefined && (body.type === "finish" || Array.isArray(body.content))) ||
    body.type === "stream-start" ||
    STREAMED_PART.test(string(body.type) ?? ""),

  readRequest: (body) => ({
    messagesKey: "prompt",
    blockKeys: ["tools"],
    blocks: [
      ...array(body.tools).flatMap((tool, at) => {
        const [name, text] = [string(object(tool).name), asText(omit(object(tool), ...OPTIONS))];
        return marked([{ path: `tools[${at}]`, role: "system", kind: "tool_schema", name, text }], tool);
      }),
      ...array(body.prompt).flatMap((each, message) => {
        const { content, role } = object(each);
        return marked(
          contentBlocks(content, { path: `prompt[${message}].content`, message, role: roleOf(role) }),
          each,
        );
      }),
    ],
    maxOutputTokens: count(body.maxOutputTokens),
    held: [],
  }),

  fold,

  readReply(body) {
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
  },
};
