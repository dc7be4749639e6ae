import type { FoldedStream } from "../format.ts";
import { array, asText, isObject, type JsonObject, object, objects, omit, present } from "../json.ts";
import { foldStream as foldChatStream } from "../openai-chat/stream.ts";

export function foldStream(events: JsonObject[]): FoldedStream {
  const fields = events.flatMap((event) => Object.entries(present(omit(event, "p", "tool_calls"))));
  // A call comes whole, or in pieces as in Chat Completions.
  const { whole = [], pieces = [] } = Object.groupBy(
    events.flatMap((event) => objects(event.tool_calls)),
    (call) => (isObject(call.function) ? "pieces" : "whole"),
  );
  const { choices } = foldChatStream([{ choices: pieces.map((call) => ({ delta: { tool_calls: [call] } })) }]).body;
  const calls = [...whole, ...array(object(objects(choices)[0]?.message).tool_calls)];
  // A token that looks like a number is sent as one.
  const response = events.map((event) => asText(event.response ?? "")).join("");
  // Only [DONE] ends the stream.
  return {
    body: { ...Object.fromEntries(fields), response, ...(calls.length > 0 && { tool_calls: calls }) },
    finished: false,
  };
}
