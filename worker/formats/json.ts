// Lenient readers: providers disagree with their own specifications, and one odd field must not lose the rest.
import { LIMITS } from "../limits.ts";
import { BigInteger, parseExactly } from "./big-integers.ts";

export type JsonObject = Record<string, unknown>;

/** Whether a value is one of JSON's objects or arrays. `typeof` would take a BigInteger for one too. */
export const isContainer = (value: unknown): value is object =>
  typeof value === "object" && value !== null && !(value instanceof BigInteger);
export const isObject = (value: unknown): value is JsonObject => isContainer(value) && !Array.isArray(value);
export const object = (value: unknown): JsonObject => (isObject(value) ? value : {});
export const array = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
export const objects = (value: unknown): JsonObject[] => array(value).filter(isObject);
export const string = (value: unknown): string | undefined => (typeof value === "string" ? value : undefined);
export const count = (value: unknown): number | undefined =>
  typeof value === "number" && Number.isSafeInteger(value) && value >= 0 ? value : undefined;

/** `value`, if it is one of `known`. */
export const oneOf = <Known>(known: readonly Known[], value: unknown): Known | undefined =>
  known.find((each) => each === value);

/** An amount of money, which some gateways write as text. They also write 0 for a cost that they have not worked out. */
export function amount(value: unknown): number | undefined {
  const number = typeof value === "string" ? Number(value) : value;
  return typeof number === "number" && Number.isFinite(number) && number > 0 ? number : undefined;
}

/** The sum of the counts that `items` have in the field `key`. */
export const sumOf = (items: JsonObject[], key: string): number =>
  items.reduce((sum, item) => sum + (count(item[key]) ?? 0), 0);

/** A string as it is, and anything else as JSON. */
export const asText = (value: unknown): string => (typeof value === "string" ? value : (JSON.stringify(value) ?? ""));

export const omit = (value: JsonObject, ...keys: string[]): JsonObject =>
  Object.fromEntries(Object.entries(value).filter(([key]) => !keys.includes(key)));

/** The fields of `value` that are not null, for laying over earlier ones. */
export const present = (value: unknown): JsonObject =>
  Object.fromEntries(Object.entries(object(value)).filter(([, each]) => each != null));

export function nestsTooDeep(value: unknown, room: number = LIMITS.jsonDepth): boolean {
  if (!isContainer(value)) return false;
  return room === 0 || Object.values(value).some((child) => nestsTooDeep(child, room - 1));
}

const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const BRACKET = 0x5b;
const BRACE = 0x7b;

/** Where the string that opens at `start` ends: at a quote that follows an even number of backslashes. -1 if nowhere. */
function endOfString(text: string, start: number): number {
  for (let end = text.indexOf('"', start + 1); end >= 0; end = text.indexOf('"', end + 1)) {
    let backslashes = 0;
    while (text.charCodeAt(end - 1 - backslashes) === BACKSLASH) backslashes++;
    if (backslashes % 2 === 0) return end;
  }
  return -1;
}

/** Whether `text` opens too many objects and arrays to be parsed in the memory that there is. */
export function isTooIntricate(text: string): boolean {
  if (text.length <= LIMITS.jsonContainers) return false;
  let containers = 0;
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === BRACKET || code === BRACE) {
      containers++;
      if (containers > LIMITS.jsonContainers) return true;
    } else if (code === QUOTE) {
      at = endOfString(text, at);
      if (at < 0) return false;
    }
  }
  return false;
}

/** The value of JSON text. Undefined if it is not JSON, or too deep or intricate to handle safely. */
export function parseJson(text: string): unknown {
  if (isTooIntricate(text)) return undefined;
  try {
    const value = parseExactly(text);
    return nestsTooDeep(value) ? undefined : value;
  } catch {
    return undefined;
  }
}

/** JSON in which equal values have equal text. */
export const canonicalJson = (value: unknown): string =>
  JSON.stringify(value, (_key, each: unknown) =>
    // A BigInteger arrives here as the raw JSON that it has turned itself into.
    isObject(each) && !JSON.isRawJSON(each)
      ? Object.fromEntries(Object.entries(each).sort(([a], [b]) => (a < b ? -1 : 1)))
      : each,
  ) ?? "";
