import { isObject, object } from "../json.ts";
import { brokenIf, type BrokenRule } from "../rules/catalogue.ts";
import { checkChosenTool, checkDistinctNames, checkToolName } from "../rules/tools.ts";
import {
  checkCallers,
  checkCallIds,
  checkMarkerCount,
  checkRoles,
  checkToolPairs,
  isBlank,
  locate,
  type Located,
} from "../rules/turns.ts";
import type { ParsedRequest } from "../types.ts";

function checkPart({ value: { text, toolUse, toolResult }, path }: Located): BrokenRule[] {
  const result = object(toolResult);
  const resultParts = locate(result.content, `${path}.toolResult.content`);
  return [
    ...brokenIf(text === "", "blank_text", path),
    ...brokenIf(isObject(toolUse) && !isObject(toolUse.input), "not_object", `${path}.toolUse.input`),
    ...brokenIf(result.status === "error" && resultParts.length === 0, "empty_error", path),
    ...resultParts.flatMap((part) =>
      brokenIf("json" in part.value && !isObject(part.value.json), "not_object", part.path),
    ),
  ];
}

function checkMessage({ value: { role, content }, path }: Located, previous: Located | undefined): BrokenRule[] {
  const parts = locate(content, `${path}.content`);
  // White space is accepted beside other content.
  const isOnlySpace = parts.length > 0 && parts.every(({ value }) => value.text !== "" && isBlank(value.text));
  return [
    ...brokenIf(!previous && role === "assistant", "opens_without_user", path),
    ...brokenIf(previous !== undefined && role === previous.value.role, "same_role_twice", path),
    ...brokenIf(parts.length === 0, "empty_message", `${path}.content`),
    ...brokenIf(isOnlySpace, "blank_text", `${path}.content[0]`),
    ...parts.flatMap(checkPart),
  ];
}

function checkTool({ value: { toolSpec }, path }: Located): BrokenRule[] {
  if (!isObject(toolSpec)) return [];
  const schema = object(object(toolSpec.inputSchema).json);
  return [
    ...checkToolName(toolSpec.name, /^[\w-]{1,64}$/, `${path}.toolSpec.name`),
    ...brokenIf(schema.type !== "object", "schema_not_object", `${path}.toolSpec.inputSchema`),
  ];
}

export function checkRequest(request: ParsedRequest): BrokenRule[] {
  const { body, blocks, held } = request;
  const messages = locate(body.messages, "messages");
  const toolConfig = object(body.toolConfig);
  const call = blocks.find(({ kind }) => kind === "tool_call");
  // A managed prompt can bring its own first turns and tools.
  const isWhole = held.length === 0;
  return [
    ...brokenIf(isWhole && messages.length === 0, "no_messages", "messages"),
    ...checkRoles(messages, ["user", "assistant", "system"]),
    ...messages.flatMap((message, index) => checkMessage(message, messages[index - 1])),
    ...locate(body.system, "system").flatMap(checkPart),
    ...checkCallers(blocks),
    ...checkToolPairs(request, true),
    ...checkCallIds(blocks, /^[\w.:-]{1,64}$/),
    ...(call ? brokenIf(isWhole && body.toolConfig == null, "tools_not_declared", call.path) : []),
    ...locate(toolConfig.tools, "toolConfig.tools").flatMap(checkTool),
    ...checkDistinctNames(blocks),
    ...checkChosenTool(object(object(toolConfig.toolChoice).tool).name, blocks, "toolConfig.toolChoice"),
    ...checkMarkerCount(request),
  ];
}
