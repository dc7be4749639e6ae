// Joins the pages of a result.
import { isObject } from "../../worker/formats/json.ts";
import { Phrase } from "../../worker/phrase.ts";

/** Adds the list or map that `keys` lead to in `page` to the one in `joined`. */
export function appendList(joined: unknown, page: unknown, keys: string[]): void {
  const [key = "", ...deeperKeys] = keys;
  if (!isObject(joined) || !isObject(page) || page[key] == null) return;
  if (deeperKeys.length > 0) return appendList(joined[key], page[key], deeperKeys);
  const earlier = joined[key] as object | undefined;
  const more = page[key];
  joined[key] = Array.isArray(more) ? [earlier ?? [], more].flat() : { ...earlier, ...more };
}

/** Whether the service put this in place of a value that no page can hold. A stub gives that value's size or path. */
export function isStub(value: unknown): boolean {
  if (!isObject(value)) return false;
  const hasLabel = typeof value.stub === "string" || value.stub instanceof Phrase;
  return hasLabel && ("bytes" in value || "path" in value);
}

export function holdsStub(value: unknown): boolean {
  if (typeof value !== "object" || value === null) return false;
  return isStub(value) || Object.values(value).some(holdsStub);
}
