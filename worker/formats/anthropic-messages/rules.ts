import { array, count, isObject, object } from "../json.ts";
import { brokenIf, type BrokenRule } from "../rules/catalogue.ts";
import { checkChosenTool, checkDistinctNames, checkToolName, isPlainObjectSchema } from "../rules/tools.ts";
import {
  checkCallers,
  checkCallIds,
  checkMarkerCount,
  checkResponseId,
  checkRoles,
  checkToolPairs,
  isBlank,
  locate,
  type Located,
} from "../rules/turns.ts";
import type { ParsedRequest } from "../types.ts";

const LEAST_THINKING_BUDGET = 1024;
/** These models do not go on from an answer that the request has begun. */
const NO_PREFILL = /(opus|sonnet)-(4[.-][6-9]|[5-9])(?!\d)|fable/;

const isEmpty = (content: unknown): boolean =>
  content == null || content === "" || (Array.isArray(content) && content.length === 0);

function checkPart({ value: part, path }: Located): BrokenRule[] {
  switch (part.type) {
    case "text":
      return [
        ...brokenIf(isBlank(part.text), "blank_text", path),
        ...brokenIf(typeof part.text !== "string", "not_text", path),
      ];
    case "thinking":
      return brokenIf(!part.signature, "unsigned_reasoning", path);
    case "tool_use":
      return brokenIf(!isObject(part.input), "not_object", `${path}.input`);
    case "tool_result":
      return [
        ...brokenIf(part.is_error === true && isEmpty(part.content), "empty_error", path),
        ...brokenIf(isObject(part.content), "not_text", `${path}.content`),
        ...locate(part.content, `${path}.content`).flatMap(checkPart),
      ];
    default:
      return [];
  }
}

function checkMessage({ value: { role, content }, path }: Located, isLast: boolean): BrokenRule[] {
  const contentPath = `${path}.content`;
  const parts = locate(content, contentPath);
  const isPrefill = isLast && role === "assistant";
  const ending = parts.at(-1)?.value.text ?? content;
  return [
    // A system message may carry only settings.
    ...brokenIf(isEmpty(content) && !isPrefill && role !== "system", "empty_message", contentPath),
    ...brokenIf(content !== "" && isBlank(content), "blank_text", contentPath),
    ...brokenIf(isObject(content), "not_text", contentPath),
    ...brokenIf(isPrefill && typeof ending === "string" && ending !== ending.trimEnd(), "trailing_space", contentPath),
    ...parts.flatMap((part) =>
      brokenIf(part.value.type === "tool_result" && role !== "user", "wrong_speaker", part.path),
    ),
    ...parts.flatMap(checkPart),
  ];
}

function checkTool({ value: tool, path }: Located): BrokenRule[] {
  // The provider's own tools have a type, and no schema.
  if (tool.type != null && tool.type !== "custom") return [];
  return [
    ...checkToolName(tool.name, /^[\w-]{1,128}$/, `${path}.name`),
    ...brokenIf(!isPlainObjectSchema(tool.input_schema), "schema_not_object", `${path}.input_schema`),
  ];
}

function checkThinking({ body, blocks, held, maxOutputTokens = Infinity }: ParsedRequest): BrokenRule[] {
  const thinking = object(body.thinking);
  if (thinking.type !== "enabled") return [];
  const budget = count(thinking.budget_tokens) ?? LEAST_THINKING_BUDGET;
  // With thinking between tool calls, the budget covers several replies, and may pass the limit of one.
  const passesLimit = budget >= maxOutputTokens && array(body.tools).length === 0 && held.length === 0;
  const loopStart = blocks[blocks.findLastIndex(({ role }) => role === "user") + 1];
  const isInLoop = held.length === 0 && blocks.at(-1)?.role === "tool" && loopStart?.role === "assistant";
  return [
    ...brokenIf(budget < LEAST_THINKING_BUDGET || passesLimit, "thinking_budget", "thinking.budget_tokens"),
    ...(isInLoop ? brokenIf(loopStart.kind !== "reasoning", "reasoning_not_first", loopStart.path) : []),
  ];
}

export function checkRequest(request: ParsedRequest): BrokenRule[] {
  const { body, blocks, held, model } = request;
  const messages = locate(body.messages, "messages");
  const isInThread = held.length > 0;
  const last = blocks.at(-1);
  const call = blocks.find(({ kind }) => kind === "tool_call");
  // A paused turn is sent back as it is, and ends in a block of the provider's own tools.
  const isPrefilled = last?.role === "assistant" && last.kind === "text" && !body.compaction && !body.resumption;
  return [
    ...brokenIf(messages.length === 0 && !isInThread, "no_messages", "messages"),
    ...checkRoles(messages, ["user", "assistant", "system"]),
    ...messages.flatMap((message) => checkMessage(message, message === messages.at(-1))),
    ...(isPrefilled ? brokenIf(NO_PREFILL.test(model ?? ""), "ends_without_input", last.path) : []),
    ...locate(body.system, "system").flatMap(checkPart),
    ...checkCallers(blocks),
    ...checkToolPairs(request, true),
    ...checkCallIds(blocks, /^[\w-]+$/),
    ...(call ? brokenIf(!isInThread && array(body.tools).length === 0, "tools_not_declared", call.path) : []),
    ...locate(body.tools, "tools").flatMap(checkTool),
    ...checkDistinctNames(blocks),
    ...(isInThread ? [] : checkChosenTool(object(body.tool_choice).name, blocks, "tool_choice")),
    ...checkThinking(request),
    ...checkMarkerCount(request),
    ...["thread", "diagnostics"].flatMap((key) =>
      checkResponseId(object(body[key]).previous_message_id, "msg_", `${key}.previous_message_id`),
    ),
    ...["system", "tools"].flatMap((key) => brokenIf(isInThread && body[key] != null, "setup_in_thread", key)),
  ];
}
