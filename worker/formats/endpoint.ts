// What a call's URL says that its body does not.
import { type JsonObject, string } from "./json.ts";
import { REPLY_FORMATS } from "./registry.ts";

// A platform serves other makers' formats under its own URLs, as Vertex and Bedrock do for Claude. So the patterns of
// every format are tried, whichever format the body is in.
const MODEL_PATHS = REPLY_FORMATS.flatMap((format) => format.modelPaths ?? []);
const MODEL_PREFIXES = REPLY_FORMATS.flatMap((format) => format.modelPrefix ?? []);

const withoutPrefix = (model: string): string =>
  MODEL_PREFIXES.reduce((name, prefix) => name.replace(prefix, ""), model);

/** The percent-decoded URL without its query. */
export function pathOf(url: string | undefined): string {
  const path = url?.split("?")[0] ?? "";
  try {
    return decodeURIComponent(path);
  } catch {
    return path;
  }
}

export function modelInPath(path: string): string | undefined {
  const model = MODEL_PATHS.map((pattern) => pattern.exec(path)?.[1]).find(Boolean);
  return model && withoutPrefix(model);
}

export function modelInBody(body: JsonObject): string | undefined {
  const model = string(body.model ?? body.modelId);
  return model ? withoutPrefix(model) : undefined;
}
