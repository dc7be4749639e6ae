// Google's APIs are protobuf written as JSON, which allows each field more than one spelling.
import { type JsonObject, object } from "../json.ts";

const snakeCase = (name: string): string => name.replaceAll(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);

/** The spelling of the camelCase `name` that `owner` uses. */
export const keyOf = (owner: JsonObject, name: string): string =>
  owner[name] == null && owner[snakeCase(name)] != null ? snakeCase(name) : name;

export const field = (owner: unknown, name: string): unknown => object(owner)[keyOf(object(owner), name)];

/** Each item of a repeated field, with its path. A single item may stand without its list. */
export function repeated(value: unknown, path: string): { item: unknown; path: string }[] {
  if (Array.isArray(value)) return value.map((item: unknown, index) => ({ item, path: `${path}[${index}]` }));
  return value == null ? [] : [{ item: value, path }];
}
