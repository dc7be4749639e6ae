// The gateway translates a request for any vendor, so these are only the rules that all of those have.
import { object } from "../json.ts";
import { brokenIf, type BrokenRule } from "../rules/catalogue.ts";
import { checkChosenTool, checkDistinctNames, checkToolName } from "../rules/tools.ts";
import { checkCallers, checkRoles, checkToolPairs, locate } from "../rules/turns.ts";
import type { ParsedRequest } from "../types.ts";

export function checkRequest(request: ParsedRequest): BrokenRule[] {
  const { body, blocks } = request;
  const messages = locate(body.prompt, "prompt");
  const functions = locate(body.tools, "tools").filter(({ value }) => value.type === "function");
  return [
    ...brokenIf(messages.length === 0, "no_messages", "prompt"),
    ...checkRoles(messages, ["system", "user", "assistant", "tool"]),
    ...checkCallers(blocks),
    ...checkToolPairs(request, false),
    ...functions.flatMap(({ value, path }) => checkToolName(value.name, /^[\w.:-]{1,128}$/, `${path}.name`)),
    ...checkDistinctNames(blocks),
    ...checkChosenTool(object(body.toolChoice).toolName, blocks, "toolChoice"),
  ];
}
