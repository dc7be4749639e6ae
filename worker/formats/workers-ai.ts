// Workers AI's plain reply. The request that it answers is read as Chat Completions.
import { array, asText, isObject, type JsonObject, object, objects, omit, present } from "./json.ts";
import { foldChatChunks } from "./openai-chat-stream.ts";
import { callBlock } from "./openai-chat.ts";
import type { Block, ReplyFormat } from "./types.ts";

/** The REST API puts under `result` what the binding returns. */
const resultOf = (body: JsonObject): JsonObject => (isObject(body.result) ? body.result : body);

function fold(events: JsonObject[]): { body: JsonObject; finished: boolean } {
  const fields = events.flatMap((event) => Object.entries(present(omit(event, "p", "tool_calls"))));
  // A call comes whole, or in pieces as in Chat Completions.
  const { whole = [], pieces = [] } = Object.groupBy(
    events.flatMap((event) => objects(event.tool_calls)),
    (call) => (isObject(call.function) ? "pieces" : "whole"),
  );
  const { choices } = foldChatChunks([{ choices: pieces.map((call) => ({ delta: { tool_calls: [call] } })) }]).body;
  const calls = [...whole, ...array(object(objects(choices)[0]?.message).tool_calls)];
  // A token that looks like a number is sent as one.
  const response = events.map((event) => asText(event.response ?? "")).join("");
  // Only [DONE] ends the stream.
  return {
    body: { ...Object.fromEntries(fields), response, ...(calls.length > 0 && { tool_calls: calls }) },
    finished: false,
  };
}

export const workersAi: ReplyFormat = {
  name: "workers-ai",
  ownsReply: (body) => "response" in resultOf(body) || Array.isArray(resultOf(body).tool_calls),

  fold,

  readReply(body) {
    const { response, tool_calls } = resultOf(body);
    const prefix = isObject(body.result) ? "result." : "";
    const text = asText(response ?? "");
    const said: Block[] = text ? [{ path: `${prefix}response`, role: "assistant", kind: "text", text }] : [];
    const calls = array(tool_calls).map((call, at) =>
      callBlock(object(call), { path: `${prefix}tool_calls[${at}]`, role: "assistant" }),
    );
    return { blocks: [...said, ...calls], stopReason: undefined, cutOff: false, refused: false };
  },
};
