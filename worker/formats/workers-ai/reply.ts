import type { ReplyContent } from "../format.ts";
import { array, asText, isObject, type JsonObject, object } from "../json.ts";
import type { Block } from "../types.ts";
import { callBlock } from "../openai-chat/blocks.ts";

/** The REST API puts under `result` what the binding returns. */
const resultOf = (body: JsonObject): JsonObject => (isObject(body.result) ? body.result : body);

export const ownsReply = (body: JsonObject): boolean =>
  "response" in resultOf(body) || Array.isArray(resultOf(body).tool_calls);

export function readReply(body: JsonObject): ReplyContent {
  const { response, tool_calls } = resultOf(body);
  const prefix = isObject(body.result) ? "result." : "";
  const text = asText(response ?? "");
  const said: Block[] = text ? [{ path: `${prefix}response`, role: "assistant", kind: "text", text }] : [];
  const calls = array(tool_calls).map((call, at) =>
    callBlock(object(call), { path: `${prefix}tool_calls[${at}]`, role: "assistant" }),
  );
  return { blocks: [...said, ...calls], stopReason: undefined, cutOff: false, refused: false };
}
