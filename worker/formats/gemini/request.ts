import { roleOf, toolSchemaBlock } from "../blocks.ts";
import type { RequestContent } from "../format.ts";
import { count, type JsonObject, object, string } from "../json.ts";
import type { Block } from "../types.ts";
import { turnBlocks } from "./blocks.ts";
import { field, keyOf, repeated } from "./fields.ts";

export const ownsRequest = (body: JsonObject): boolean => body.contents != null && body.messages === undefined;

/** One block for each function, however they are grouped, and one for each tool that Google runs. */
function toolBlocks(tool: JsonObject, toolPath: string): Block[] {
  const declarations = keyOf(tool, "functionDeclarations");
  return Object.entries(tool).flatMap(([key, value]) =>
    repeated(value, `${toolPath}.${key}`).map(({ item, path }) =>
      key === declarations
        ? toolSchemaBlock(path, string(object(item).name), item)
        : toolSchemaBlock(path, key, { [key]: item }),
    ),
  );
}

export function readRequest(body: JsonObject): RequestContent {
  const systemKey = keyOf(body, "systemInstruction");
  const config = field(body, "generationConfig");
  const cache = string(field(body, "cachedContent"));
  return {
    messagesKey: "contents",
    blockKeys: ["tools", systemKey],
    blocks: [
      ...repeated(body.tools, "tools").flatMap(({ item, path }) => toolBlocks(object(item), path)),
      ...repeated(body[systemKey], systemKey).flatMap(({ item: turn, path }) =>
        turnBlocks(turn, { path, role: "system" }),
      ),
      ...repeated(body.contents, "contents").flatMap(({ item: turn, path }, message) => {
        const speaker = string(object(turn).role)?.toLowerCase() || "user";
        const role = speaker === "model" ? "assistant" : roleOf(speaker);
        return turnBlocks(turn, { path, message, role }, field(config, "mediaResolution"));
      }),
    ],
    maxOutputTokens: count(field(config, "maxOutputTokens")),
    held: cache ? [{ kind: "cached_content", id: cache }] : [],
  };
}
