import { isObject, object } from "../json.ts";
import { brokenIf, type BrokenRule } from "../rules/catalogue.ts";
import { checkChosenTool, checkOpenAiFunction } from "../rules/tools.ts";
import { checkResponseId, checkRoles, checkToolPairs, locate, type Located } from "../rules/turns.ts";
import type { ParsedRequest } from "../types.ts";

const isMessage = ({ value }: Located): boolean =>
  value.type === "message" || (value.type == null && value.role !== undefined);

function checkItem(item: Located, next: Located | undefined, isStored: boolean): BrokenRule[] {
  const { value, path } = item;
  switch (value.type) {
    case "item_reference":
      return brokenIf(!isStored, "item_not_stored", path);
    case "reasoning": {
      const isBareId = value.id != null && !value.encrypted_content;
      const isAlone = !next || (isMessage(next) && next.value.role !== "assistant");
      return [
        ...brokenIf(isBareId && !isStored, "item_not_stored", path),
        ...brokenIf(value.id != null && isAlone, "reasoning_alone", path),
      ];
    }
    case "function_call":
      return [
        ...brokenIf(typeof value.call_id !== "string" || !/^.{1,64}$/.test(value.call_id), "call_id", path),
        ...brokenIf(typeof value.arguments !== "string", "not_text", `${path}.arguments`),
      ];
    case "function_call_output":
      return brokenIf(typeof value.output !== "string" && !Array.isArray(value.output), "not_text", `${path}.output`);
    default:
      if (!isMessage(item)) return [];
      return [
        ...brokenIf(value.content == null, "empty_message", `${path}.content`),
        ...brokenIf(isObject(value.content), "not_text", `${path}.content`),
      ];
  }
}

function checkTool({ value: tool, path }: Located): BrokenRule[] {
  if (tool.type === "namespace") return locate(tool.tools, `${path}.tools`).flatMap(checkTool);
  return tool.type === "function" ? checkOpenAiFunction(tool, path) : [];
}

export function checkRequest(request: ParsedRequest): BrokenRule[] {
  const { body, blocks, held } = request;
  const items = locate(body.input, "input");
  const choice = object(body.tool_choice);
  const hasInput = items.length > 0 || typeof body.input === "string" || held.length > 0;
  return [
    ...brokenIf(!hasInput, "no_messages", "input"),
    ...checkRoles(items.filter(isMessage), ["system", "developer", "user", "assistant"]),
    ...items.flatMap((item, index) => checkItem(item, items[index + 1], body.store !== false)),
    ...checkToolPairs(request, false),
    ...locate(body.tools, "tools").flatMap(checkTool),
    ...(choice.type === "function" ? checkChosenTool(choice.name, blocks, "tool_choice") : []),
    ...checkResponseId(body.previous_response_id, "resp", "previous_response_id"),
  ];
}
