// OpenAI's own rules. The hosts that imitate its API each keep some of them.
import { isObject, object } from "../json.ts";
import { brokenIf, type BrokenRule } from "../rules/catalogue.ts";
import { checkChosenTool, checkOpenAiFunction } from "../rules/tools.ts";
import { checkCallers, checkRoles, checkToolPairs, locate, type Located } from "../rules/turns.ts";
import type { ParsedRequest } from "../types.ts";

function checkCall({ value: call, path }: Located): BrokenRule[] {
  const isFunction = isObject(call.function);
  return [
    ...brokenIf(typeof call.id !== "string", "call_id", path),
    ...brokenIf(
      isFunction && typeof object(call.function).arguments !== "string",
      "not_text",
      `${path}.function.arguments`,
    ),
  ];
}

function checkMessage({ value: message, path }: Located): BrokenRule[] {
  const { role, content, tool_calls: calls } = message;
  const hasOtherContent = (calls ?? message.function_call ?? message.refusal ?? message.audio) != null;
  const isText = content == null || typeof content === "string" || Array.isArray(content);
  return [
    ...brokenIf(content == null && !hasOtherContent && role !== "function", "empty_message", `${path}.content`),
    ...brokenIf(Array.isArray(calls) && calls.length === 0, "empty_message", `${path}.tool_calls`),
    ...brokenIf(!isText, "not_text", `${path}.content`),
    ...locate(calls, `${path}.tool_calls`).flatMap(checkCall),
  ];
}

export function checkRequest(request: ParsedRequest): BrokenRule[] {
  const { body, blocks } = request;
  const messages = locate(body.messages, "messages");
  const functions = locate(body.tools, "tools").filter(({ value }) => isObject(value.function));
  return [
    ...brokenIf(messages.length === 0, "no_messages", "messages"),
    ...checkRoles(messages, ["system", "developer", "user", "assistant", "tool", "function"]),
    ...messages.flatMap(checkMessage),
    ...checkCallers(blocks),
    ...checkToolPairs(request, true),
    ...functions.flatMap(({ value, path }) => checkOpenAiFunction(object(value.function), `${path}.function`)),
    ...checkChosenTool(object(object(body.tool_choice).function).name, blocks, "tool_choice"),
  ];
}
