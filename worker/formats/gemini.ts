// generateContent, on the Gemini API and on Vertex AI.
import { inside, mediaBlock, otherBlock, roleOf } from "./blocks.ts";
import { field, keyOf, repeated } from "./gemini-fields.ts";
import { foldGeminiChunks } from "./gemini-stream.ts";
import { array, asText, count, isObject, type JsonObject, object, objects, omit, string } from "./json.ts";
import { mediaOf } from "./media.ts";
import type { Block, Format, Place } from "./types.ts";

/** A result has to be an object, so clients put what the tool returned under one of these. */
const WRAPPERS = new Set(["output", "result", "content", "return_value", "error"]);

function resultBlock(result: JsonObject, place: Place): Block {
  const response = object(result.response);
  // Some clients repeat the function's name beside the result.
  const fields = Object.entries(response.name === result.name ? omit(response, "name") : response);
  const [key = "", value] = fields.length === 1 ? fields[0]! : [];
  // An empty value keeps its wrapper, which may be all that the tool returned.
  const isWrapped = WRAPPERS.has(key) && Boolean(value) && !["[]", "{}"].includes(asText(value));
  return {
    ...place,
    kind: "tool_result",
    name: string(result.name),
    callId: string(result.id),
    isError: isWrapped && key === "error",
    text: asText(isWrapped ? value : result.response),
  };
}

function partBlocks(part: unknown, place: Place, resolution: unknown): Block[] {
  if (typeof part === "string") return [{ ...place, kind: "text", text: part }];
  if (!isObject(part)) return [otherBlock(place, part)];
  const [call, result] = [field(part, "functionCall"), field(part, "functionResponse")];
  if (isObject(call)) {
    return [{ ...place, kind: "tool_call", name: string(call.name), callId: string(call.id), text: asText(call.args) }];
  }
  if (isObject(result)) {
    const own: Place = { ...place, role: "tool" };
    const files = repeated(result.parts, `${place.path}.${keyOf(part, "functionResponse")}.parts`);
    return [
      resultBlock(result, own),
      ...files.flatMap(([file, path]) => partBlocks(file, { ...own, path }, resolution)),
    ];
  }
  const data = field(part, "inlineData") ?? field(part, "fileData");
  if (isObject(data)) {
    const media = mediaOf(data, string(field(data, "mimeType")) ?? "file");
    const detail = string(field(part, "mediaResolution") ? object(field(part, "mediaResolution")).level : resolution);
    return [mediaBlock(place, { ...media, reference: string(field(data, "fileUri")), detail })];
  }
  // A signature is opaque, and can ride on any part, or on an empty one. It is no part of the content.
  const rest = omit(part, keyOf(part, "thoughtSignature"), "thought");
  if (typeof part.text !== "string") return Object.keys(rest).length > 0 ? [otherBlock(place, rest)] : [];
  return part.text ? [{ ...place, kind: part.thought ? "reasoning" : "text", text: part.text }] : [];
}

function turnBlocks(turn: unknown, place: Place, resolution?: unknown): Block[] {
  if (!isObject(turn) || !("parts" in turn || "role" in turn)) return partBlocks(turn, place, resolution);
  return repeated(turn.parts, ".parts").flatMap(([part, step]) => partBlocks(part, inside(place, step), resolution));
}

/** One block for each function, however they are grouped, and one for each tool that Google runs. */
function toolBlocks(tool: unknown, path: string): Block[] {
  const schema = (at: string, name: unknown, value: unknown): Block => ({
    path: at,
    role: "system",
    kind: "tool_schema",
    name: string(name),
    text: asText(value),
  });
  const declarations = keyOf(object(tool), "functionDeclarations");
  return Object.entries(object(tool)).flatMap(([key, value]) =>
    repeated(value, `${path}.${key}`).map(([each, at]) =>
      key === declarations ? schema(at, object(each).name, each) : schema(at, key, { [key]: each }),
    ),
  );
}

// Finish reasons by number. The two services agree only on the first six.
const SHARED_REASONS = [undefined, "STOP", "MAX_TOKENS", "SAFETY", "RECITATION", "OTHER"];
const LATER_REASONS = ["BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MALFORMED_FUNCTION_CALL"];
const VERTEX_REASONS = [...SHARED_REASONS, ...LATER_REASONS, "MODEL_ARMOR"];
const GEMINI_REASONS = [...SHARED_REASONS, "LANGUAGE", ...LATER_REASONS, "IMAGE_SAFETY"];
const REFUSAL = /SAFETY|RECITATION|BLOCKLIST|PROHIBITED_CONTENT|SPII|MODEL_ARMOR/;

function finishReason(candidate: JsonObject, body: JsonObject): string | undefined {
  const reason = field(candidate, "finishReason");
  if (typeof reason !== "number") return string(reason);
  // Only Vertex dates its responses.
  return (field(body, "createTime") ? VERTEX_REASONS : GEMINI_REASONS)[reason] ?? (reason ? `${reason}` : undefined);
}

export const gemini: Format = {
  name: "gemini",
  path: /:(stream)?generateContent$/i,
  ownsRequest: (body) => body.contents != null && body.messages === undefined,
  ownsReply: (body) =>
    Array.isArray(body.candidates) || isObject(field(body, "usageMetadata") ?? field(body, "promptFeedback")),

  readRequest(body) {
    const systemKey = keyOf(body, "systemInstruction");
    const config = field(body, "generationConfig");
    const cache = string(field(body, "cachedContent"));
    return {
      messagesKey: "contents",
      blockKeys: ["tools", systemKey],
      blocks: [
        ...repeated(body.tools, "tools").flatMap(([tool, path]) => toolBlocks(tool, path)),
        ...repeated(body[systemKey], systemKey).flatMap(([turn, path]) => turnBlocks(turn, { path, role: "system" })),
        ...repeated(body.contents, "contents").flatMap(([turn, path], message) => {
          const speaker = string(object(turn).role)?.toLowerCase() || "user";
          const role = speaker === "model" ? "assistant" : roleOf(speaker);
          return turnBlocks(turn, { path, message, role }, field(config, "mediaResolution"));
        }),
      ],
      maxOutputTokens: count(field(config, "maxOutputTokens")),
      held: cache ? [{ kind: "cached_content", id: cache }] : [],
    };
  },

  fold: foldGeminiChunks,

  readReply(body) {
    const reasons = objects(body.candidates).map((candidate) => finishReason(candidate, body));
    const blocked = field(field(body, "promptFeedback"), "blockReason");
    return {
      id: string(field(body, "responseId")),
      model: string(field(body, "modelVersion")),
      blocks: array(body.candidates).flatMap((candidate, at) =>
        turnBlocks(object(object(candidate).content), { path: `candidates[${at}].content`, role: "assistant" }),
      ),
      stopReason: reasons[0] ?? (blocked ? (string(blocked) ?? "BLOCKED") : undefined),
      cutOff: reasons.includes("MAX_TOKENS"),
      refused: Boolean(blocked) || reasons.some((reason) => REFUSAL.test(reason ?? "")),
    };
  },
};
