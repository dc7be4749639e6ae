import { inChoice } from "../blocks.ts";
import type { ReplyContent } from "../format.ts";
import { array, isObject, type JsonObject, object, objects, string } from "../json.ts";
import type { Block } from "../types.ts";
import { turnBlocks } from "./blocks.ts";
import { field } from "./fields.ts";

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

function candidateBlocks(candidate: unknown, index: number): Block[] {
  const path = `candidates[${index}].content`;
  const content = object(object(candidate).content);
  return inChoice({ index, path }, turnBlocks(content, { path, role: "assistant" }));
}

export const ownsReply = (body: JsonObject): boolean =>
  Array.isArray(body.candidates) || isObject(field(body, "usageMetadata") ?? field(body, "promptFeedback"));

export function readReply(body: JsonObject): ReplyContent {
  const reasons = objects(body.candidates).map((candidate) => finishReason(candidate, body));
  const blocked = field(field(body, "promptFeedback"), "blockReason");
  return {
    id: string(field(body, "responseId")),
    model: string(field(body, "modelVersion")),
    blocks: array(body.candidates).flatMap(candidateBlocks),
    stopReason: reasons[0] ?? (blocked ? (string(blocked) ?? "BLOCKED") : undefined),
    cutOff: reasons.includes("MAX_TOKENS"),
    refused: Boolean(blocked) || reasons.some((reason) => REFUSAL.test(reason ?? "")),
  };
}
