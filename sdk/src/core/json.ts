import { isText } from "./bytes.ts";

/** A copy of `owner[key]` in which whatever JSON cannot hold is a labelled placeholder, and a bigint is its digits. */
function salvage(owner: object, key: string | number, ancestors: unknown[]): unknown {
  try {
    const given = (owner as Record<string, { toJSON?: () => unknown } | undefined>)[key];
    const value = given?.toJSON?.() ?? given;
    if (typeof value === "bigint") return `${value}`;
    if (typeof value !== "object" || !value) return value;
    if (ancestors.includes(value)) return "[circular]";
    const copy = (Array.isArray(value) ? [] : {}) as Record<string, unknown>;
    for (const each of Object.keys(value)) copy[each] = salvage(value, each, [...ancestors, value]);
    return copy;
  } catch {
    return "[unreadable]";
  }
}

/** `JSON.stringify` that copes with cycles, big integers and getters that throw. */
export function toJson(value: unknown): string {
  try {
    return JSON.stringify(value) ?? "null";
  } catch {
    return JSON.stringify(salvage([value], 0, []));
  }
}

export const asText = (value: unknown): string => (isText(value) ? value : toJson(value));

/** A number that parsing would round, as one from `JSON.rawJSON` can be, becomes a string of its digits. */
const keepDigits = (_key: string, value: unknown, context?: { source?: string }): unknown =>
  typeof value === "number" && context && context.source !== `${value}` ? context.source : value;

/** A copy that later changes to `value` cannot reach. */
export function jsonCopy(value: unknown): unknown {
  if (isText(value)) return value;
  const json = toJson(value);
  // A reviver makes parsing several times slower, and an integer of up to 15 digits is exact without it.
  return JSON.parse(json, /(?<![.\d])\d{16}/.test(json) ? keepDigits : undefined);
}

export function describeError(error: unknown): string {
  if (!(error instanceof Error)) return asText(error);
  const cause = error.cause instanceof Error ? ` (${error.cause.message})` : "";
  return `${error.name}: ${error.message}${cause}`;
}

/** Whether a value must be left unread, because reading it would run a query twice, use up a stream, or spell out bytes as JSON. */
export const isOpaque = (value: unknown): boolean =>
  ["then", "next", "getReader", "arrayBuffer", "subarray"].some((key) => typeof Object(value)[key] === "function");

/** What a record has in place of an opaque value. */
export const OMITTED_AS_OPAQUE = { reason: "it could not be read safely" };
