// Checks of tools and their schemas that several providers have in common.
import { array, isObject, type JsonObject, object, objects } from "../json.ts";
import type { Block } from "../types.ts";
import { brokenIf, type BrokenRule } from "./catalogue.ts";
import { repeatsOf } from "./turns.ts";

const schemasIn = (blocks: Block[]): Block[] => blocks.filter(({ kind }) => kind === "tool_schema");

export const checkToolName = (name: unknown, form: RegExp, path: string): BrokenRule[] =>
  brokenIf(typeof name !== "string" || !form.test(name), "tool_name", path);

export function checkDistinctNames(blocks: Block[]): BrokenRule[] {
  // A tool that is added in a message may well be one of the list.
  const listed = schemasIn(blocks).filter(({ isBuiltIn, message }) => !isBuiltIn && message === undefined);
  return repeatsOf(listed, ({ name }) => name).map(({ path }) => ({ rule: "repeated_tool_name", path }));
}

/** `chosen` is the name of the tool that the request forces, if it forces one. */
export const checkChosenTool = (chosen: unknown, blocks: Block[], path: string): BrokenRule[] =>
  brokenIf(
    typeof chosen === "string" && !schemasIn(blocks).some(({ name }) => name === chosen),
    "chosen_tool_missing",
    path,
  );

/** A schema, and all the schemas within it. */
export function subschemas(schema: unknown): JsonObject[] {
  if (!isObject(schema)) return [];
  const named = [schema.properties, schema.$defs, schema.definitions].flatMap((each) => Object.values(object(each)));
  const listed = [schema.anyOf, schema.oneOf, schema.allOf].flatMap(objects);
  return [schema, ...[...named, ...listed, schema.items].flatMap(subschemas)];
}

/** Google writes types in capitals. */
const hasType = ({ type }: JsonObject, wanted: string): boolean =>
  typeof type === "string" && type.toLowerCase() === wanted;

export const lacksItems = (schema: JsonObject): boolean =>
  hasType(schema, "array") && (schema.items ?? schema.prefixItems) === undefined;

export const requiresUndefined = ({ required, properties }: JsonObject): boolean =>
  array(required).some((name) => typeof name === "string" && !Object.hasOwn(object(properties), name));

export const isPlainObjectSchema = (schema: unknown): boolean =>
  isObject(schema) && hasType(schema, "object") && (schema.anyOf ?? schema.oneOf ?? schema.allOf) === undefined;

function isLoose(schema: JsonObject): boolean {
  if (!hasType(schema, "object")) return false;
  const required = new Set(array(schema.required));
  return (
    schema.additionalProperties !== false || Object.keys(object(schema.properties)).some((name) => !required.has(name))
  );
}

/** OpenAI's rules for a function, in Chat Completions and in Responses. */
export function checkOpenAiFunction({ name, parameters, strict }: JsonObject, path: string): BrokenRule[] {
  const schemaPath = `${path}.parameters`;
  const all = subschemas(parameters);
  // A function with no arguments may leave its schema out, or empty.
  const hasSchema = Object.keys(object(parameters)).length > 0;
  return [
    ...checkToolName(name, /^[\w-]{1,128}$/, `${path}.name`),
    ...brokenIf(
      hasSchema && !isPlainObjectSchema({ type: "object", ...object(parameters) }),
      "schema_not_object",
      schemaPath,
    ),
    ...brokenIf(all.some(lacksItems), "array_without_items", schemaPath),
    ...brokenIf(strict === true && all.some(requiresUndefined), "required_not_defined", schemaPath),
    ...brokenIf(strict === true && all.some(isLoose), "schema_not_strict", schemaPath),
  ];
}
