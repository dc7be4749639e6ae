import { toolSchemaBlocks } from "../blocks.ts";
import type { RequestContent } from "../format.ts";
import { array, count, type JsonObject, object, parseJson, string } from "../json.ts";
import type { Block } from "../types.ts";
import { callBlock, messageBlocks } from "./blocks.ts";

export const ownsRequest = (body: JsonObject): boolean => Array.isArray(body.messages);

/** Workers AI's older models have no call ids: the call goes back as the assistant's text, before a bare result. */
function callInText(message: unknown, next: unknown, index: number): Block[] | undefined {
  const { role, content, tool_calls } = object(message);
  const answer = object(next);
  if (role !== "assistant" || tool_calls || answer.role !== "tool" || answer.tool_call_id) return undefined;
  const call = object(parseJson(string(content) ?? ""));
  if (typeof call.name !== "string" || call.arguments === undefined) return undefined;
  return [callBlock(call, { path: `messages[${index}].content`, message: index, role })];
}

export function readRequest(body: JsonObject): RequestContent {
  return {
    messagesKey: "messages",
    blockKeys: ["tools", "functions"],
    blocks: [
      ...toolSchemaBlocks(body, "tools"),
      ...toolSchemaBlocks(body, "functions"),
      ...array(body.messages).flatMap(
        (message, index, all) =>
          callInText(message, all[index + 1], index) ?? messageBlocks(message, `messages[${index}]`, index),
      ),
    ],
    maxOutputTokens: count(body.max_completion_tokens ?? body.max_tokens),
    held: [],
  };
}
