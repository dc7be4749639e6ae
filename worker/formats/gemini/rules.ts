import { isObject, type JsonObject, object, string } from "../json.ts";
import { brokenIf, type BrokenRule } from "../rules/catalogue.ts";
import { checkDistinctNames, checkToolName, lacksItems, requiresUndefined, subschemas } from "../rules/tools.ts";
import { checkCallers, checkToolPairs, type Located } from "../rules/turns.ts";
import type { Block, ParsedRequest } from "../types.ts";
import { field, keyOf, repeated } from "./fields.ts";

/** A turn with no role is the user's. Older clients give results a role of their own. */
const ROLES = ["", "user", "model", "function", "tool"];
/** `parameters` takes a part of OpenAPI's schema. `parametersJsonSchema` has these too. */
const FOREIGN_KEYWORDS = [
  "$schema",
  "$ref",
  "const",
  "exclusiveMinimum",
  "exclusiveMaximum",
  "patternProperties",
  "propertyNames",
];
const NEEDS_SIGNATURES = /gemini-[3-9]/;

const locateAll = (value: unknown, listPath: string): Located[] =>
  repeated(value, listPath).flatMap(({ item, path }) => (isObject(item) ? { value: item, path } : []));

function checkPart({ value: part, path }: Located): BrokenRule[] {
  const data = object(field(part, "functionCall")).args ?? object(field(part, "functionResponse")).response;
  return brokenIf(data != null && !isObject(data), "not_object", path);
}

function checkTurn({ value: turn, path }: Located): BrokenRule[] {
  const parts = repeated(turn.parts, path);
  const isBlankOnly =
    parts.length > 0 && parts.every(({ item }) => object(item).text === "" && !field(item, "thoughtSignature"));
  return [
    ...brokenIf(!ROLES.includes(string(turn.role)?.toLowerCase() ?? ""), "unknown_role", `${path}.role`),
    ...brokenIf(parts.length === 0, "empty_message", `${path}.parts`),
    ...brokenIf(isBlankOnly, "blank_text", `${path}.parts`),
    ...locateAll(turn.parts, `${path}.parts`).flatMap(checkPart),
  ];
}

const usesForeignKeyword = (schema: JsonObject): boolean =>
  Array.isArray(schema.type) || FOREIGN_KEYWORDS.some((keyword) => keyword in schema);

function checkFunction({ value: declaration, path }: Located): BrokenRule[] {
  const all = subschemas(declaration.parameters);
  const schemaPath = `${path}.parameters`;
  return [
    ...checkToolName(declaration.name, /^[a-zA-Z_][\w.:-]{0,127}$/, `${path}.name`),
    ...brokenIf(all.some(requiresUndefined), "required_not_defined", schemaPath),
    ...brokenIf(all.some(lacksItems), "array_without_items", schemaPath),
    ...brokenIf(all.some(usesForeignKeyword), "schema_keyword", schemaPath),
  ];
}

function checkTool({ value: tool, path }: Located): BrokenRule[] {
  const key = keyOf(tool, "functionDeclarations");
  return locateAll(tool[key], `${path}.${key}`).flatMap(checkFunction);
}

/** Of each turn that has calls, the first call. */
const firstCalls = (blocks: Block[]): Block[] => {
  const calls = blocks.filter(({ kind }) => kind === "tool_call");
  return calls.filter((call, index) => call.message !== calls[index - 1]?.message);
};

function checkCalls({ blocks, model, held }: ParsedRequest): BrokenRule[] {
  const firstInput = blocks.findIndex(({ role }) => role === "user" || role === "tool");
  const beforeInput = held.length > 0 ? [] : blocks.slice(0, firstInput < 0 ? undefined : firstInput);
  const currentLoop = blocks.slice(blocks.findLastIndex(({ role }) => role === "user") + 1);
  const needsSignatures = NEEDS_SIGNATURES.test(model ?? "");
  return [
    ...firstCalls(beforeInput).map(({ path }): BrokenRule => ({ rule: "call_after_no_input", path })),
    ...firstCalls(currentLoop).flatMap(({ isSigned, path }) =>
      brokenIf(needsSignatures && !isSigned, "unsigned_call", path),
    ),
  ];
}

function checkResultsTogether({ blocks }: ParsedRequest): BrokenRule[] {
  return blocks.flatMap(({ kind, message, path }, index) => {
    const previous = blocks[index - 1];
    const isApart = kind === "tool_result" && previous?.kind === "tool_result" && previous.message !== message;
    return brokenIf(isApart, "results_apart", path);
  });
}

export function checkRequest(request: ParsedRequest): BrokenRule[] {
  const { body, blocks } = request;
  // A part can stand in place of its turn.
  const turns = locateAll(body.contents, "contents").filter(({ value }) => "parts" in value || "role" in value);
  return [
    ...brokenIf(repeated(body.contents, "contents").length === 0, "no_messages", "contents"),
    ...turns.flatMap(checkTurn),
    ...checkCallers(blocks),
    ...checkToolPairs(request, true),
    ...checkCalls(request),
    ...checkResultsTogether(request),
    ...locateAll(body.tools, "tools").flatMap(checkTool),
    ...checkDistinctNames(blocks),
  ];
}
