// A message without what is only its form: ids, cache markers, empty fields, and the spelling of text or arguments.
import { canonicalJson, isObject, parseJson } from "../../formats/json.ts";
import { withoutMedia } from "../../formats/media.ts";
import { fieldNames } from "../../formats/registry.ts";

const FORM_ONLY = new Set([...fieldNames("ids"), ...fieldNames("cacheMarkers")]);
const MARKER_HOLDERS = fieldNames("markerHolders");
const TOOL_DATA = fieldNames("toolData");
const TOOL_ARGUMENTS = fieldNames("toolArguments");

/** Whether a value is nothing but empty objects, as what held only a cache marker is once that is gone. */
const isHollow = (value: unknown): boolean => isObject(value) && Object.values(value).every(isHollow);

function fieldWithoutForm(name: string, value: unknown): unknown {
  if (name === "content" && typeof value === "string") return [{ type: "text", text: value }];
  if (TOOL_DATA.has(name)) return value;
  if (!TOOL_ARGUMENTS.has(name)) return withoutForm(value);
  const parsed = typeof value === "string" ? parseJson(value) : undefined;
  return parsed || value;
}

function withoutForm(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutForm).filter((item) => !isHollow(item));
  if (!isObject(value)) return value;
  const fields = Object.entries(value)
    .filter(([name, field]) => !FORM_ONLY.has(name) && field !== null && field !== "")
    .map(([name, field]) => [name, fieldWithoutForm(name, field)] as const)
    .filter(([name, field]) => !(MARKER_HOLDERS.has(name) && isHollow(field)));
  return Object.fromEntries(fields);
}

/** JSON text that is equal for two messages that say the same. */
export const substanceOf = (message: unknown): string => canonicalJson(withoutForm(withoutMedia(message)));
