// Reads values that the dialects keep under several names, as JSON text, or spread over numbered keys.
import { BigInteger } from "../../../formats/big-integers.ts";
import { isObject, type JsonObject, parseJson } from "../../../formats/json.ts";
import { LIMITS } from "../../../limits.ts";
import { clip } from "../../../text.ts";
import type { Attributes } from "./spans.ts";

const MAX_KEY_PARTS = 16;

/** The value of the first of `keys` that has one. */
export const first = (attributes: Attributes, ...keys: string[]): unknown =>
  keys.map((key) => attributes.get(key)).find((value) => value != null && value !== "");

export function firstText(attributes: Attributes, ...keys: string[]): string | undefined {
  const value = first(attributes, ...keys);
  return typeof value === "string" || typeof value === "number" || value instanceof BigInteger
    ? String(value)
    : undefined;
}

/** As `firstText`, but cut to the length of an id, because many records may copy it. */
export function firstName(attributes: Attributes, ...keys: string[]): string | undefined {
  const text = firstText(attributes, ...keys);
  return text && clip(text, LIMITS.idLength);
}

/** A value that may travel as JSON text. Other text stays as it is. */
export const structured = (value: unknown): unknown =>
  typeof value === "string" ? (parseJson(value) ?? value) : value;

/** The attributes whose keys begin with `prefix`, by the rest of their keys. */
export const under = (attributes: Attributes, prefix: string): [string, unknown][] =>
  [...attributes].flatMap(([key, value]) => (key.startsWith(prefix) ? [[key.slice(prefix.length), value]] : []));

type Tree = Map<string, unknown>;

/** A node whose keys are all numbers becomes an array, and any other an object. */
function fromTree(node: unknown): unknown {
  if (!(node instanceof Map)) return node;
  const entries = [...(node as Tree)].map(([key, child]): [string, unknown] => [key, fromTree(child)]);
  if (!entries.every(([key]) => /^\d+$/.test(key))) return Object.fromEntries(entries);
  return entries.sort(([a], [b]) => Number(a) - Number(b)).map(([, child]) => child);
}

/** The list that is spread over `name.0.…`, `name.1.…`. Undefined if there is none. */
export function numbered(attributes: Attributes, name: string): JsonObject[] | undefined {
  const root: Tree = new Map();
  for (const [key, value] of under(attributes, `${name}.`)) {
    if (!/^\d+\./.test(key)) continue;
    const path = key.split(".", MAX_KEY_PARTS);
    const leaf = path.pop() ?? "";
    let node = root;
    for (const part of path) {
      if (!(node.get(part) instanceof Map)) node.set(part, new Map());
      node = node.get(part) as Tree;
    }
    node.set(leaf, value);
  }
  return root.size > 0 ? (fromTree(root) as unknown[]).filter(isObject) : undefined;
}

/** Whether such a list skips a number. */
export function hasHoles(attributes: Attributes, name: string): boolean {
  const numbers = new Set(under(attributes, `${name}.`).flatMap(([key]) => /^\d+(?=\.)/.exec(key)?.map(Number) ?? []));
  // Some instrumentations keep number 0 for a system prompt that may be absent.
  return [...numbers].some((number) => number > 1 && !numbers.has(number - 1));
}
