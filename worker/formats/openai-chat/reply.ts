import type { ReplyContent } from "../format.ts";
import { type JsonObject, object, objects, string } from "../json.ts";
import { messageBlocks } from "./blocks.ts";

export const ownsReply = (body: JsonObject): boolean => Array.isArray(body.choices);

export function readReply(body: JsonObject): ReplyContent {
  const choices = objects(body.choices);
  const reasons = choices.map((choice) => string(choice.finish_reason));
  return {
    blocks: choices.flatMap((choice, at) =>
      messageBlocks({ ...object(choice.message), role: "assistant" }, `choices[${at}].message`),
    ),
    stopReason: reasons[0],
    cutOff: reasons.some((reason) => reason === "length" || reason === "model_length"),
    refused: reasons.includes("content_filter") || choices.some((choice) => Boolean(object(choice.message).refusal)),
  };
}
