// Writes every dialect's messages and tools in the shape of Chat Completions. Equal content gives equal text.
import { parseExactly } from "../../../formats/big-integers.ts";
import {
  array,
  asText,
  canonicalJson,
  isObject,
  type JsonObject,
  object,
  objects,
  string,
} from "../../../formats/json.ts";
import { structured } from "./attributes.ts";

const ROLES = new Map([
  ["human", "user"],
  ["ai", "assistant"],
  ["model", "assistant"],
]);
const CALLS = new Set<unknown>(["tool_call", "tool-call", "tool_use"]);
const RESULTS = new Set<unknown>(["tool_call_response", "tool-result", "tool_result"]);
const TEXTS = new Set<unknown>(["text", "input_text", "output_text"]);
const THOUGHTS = new Set<unknown>(["reasoning", "thinking"]);
const MEDIA = new Set<unknown>(["image", "image_url", "blob", "uri", "file"]);
const KNOWN_PARTS = new Set([...CALLS, ...RESULTS, ...TEXTS, ...THOUGHTS, ...MEDIA]);

/** Some exporters keep objects in hash maps, whose order changes from span to span. */
export const withSortedKeys = (value: unknown): unknown =>
  isObject(value) ? parseExactly(canonicalJson(value)) : value;
const textOf = (value: unknown): string => string(value) ?? canonicalJson(value);

function toCall(given: JsonObject): JsonObject {
  const call = object(given.tool_call ?? given);
  const target = object(call.function ?? call);
  return {
    id: string(call.id ?? call.toolCallId),
    type: "function",
    function: {
      name: string(target.name ?? target.toolName),
      arguments: textOf(target.arguments ?? target.input ?? target.args ?? {}),
    },
  };
}

function toResult(part: JsonObject): JsonObject {
  const given = part.response ?? part.result ?? part.output ?? part.content;
  // The AI SDK wraps a result as { type, value }.
  const isWrapped = isObject(given) && /^((error-)?(text|json)|content)$/.test(asText(given.type)) && "value" in given;
  const value = isWrapped ? given.value : given;
  const isParts = Array.isArray(value) && value.length > 0 && value.every((each) => KNOWN_PARTS.has(object(each).type));
  return {
    role: "tool",
    tool_call_id: string(part.id ?? part.toolCallId ?? part.tool_use_id),
    content: isParts ? objects(value).map(toPart) : textOf(value),
  };
}

function toPart(part: JsonObject): JsonObject {
  if (TEXTS.has(part.type ?? "text") && (part.text ?? part.content) !== undefined)
    return { type: "text", text: textOf(part.text ?? part.content) };
  const type = string(part.mime_type ?? part.mediaType ?? part.mimeType);
  const data = string(part.uri ?? part.content ?? part.data ?? part.image ?? object(object(part.image).image).url);
  if (!MEDIA.has(part.type) || data === undefined) return object(withSortedKeys(part));
  const url = /^[a-z][\w+.-]{0,20}:/i.test(data) ? data : `data:${type ?? "application/octet-stream"};base64,${data}`;
  if (part.type === "image" || part.modality === "image" || type?.startsWith("image/"))
    return { type: "image_url", image_url: { url } };
  return { type: "file", file: { [url.startsWith("data:") ? "file_data" : "file_url"]: url } };
}

function partsOf(message: JsonObject): JsonObject[] {
  const content = message.parts ?? message.contents ?? message.content;
  // OpenLLMetry writes a list of parts as JSON text.
  const list = typeof content === "string" && content.startsWith("[{") ? structured(content) : content;
  const isParts = Array.isArray(list) && (list === content || list.every((part) => KNOWN_PARTS.has(object(part).type)));
  if (!isParts) return content == null ? [] : [{ type: "text", text: textOf(content) }];
  return list.map((part) => (isObject(part) ? object(part.message_content ?? part) : { text: textOf(part) }));
}

/** A single text becomes a plain string. */
function messageContent(parts: JsonObject[]): unknown {
  const [first] = parts;
  if (!first) return null;
  return parts.length === 1 && first.type === "text" ? first.text : parts;
}

/** One message, after a message for each tool result in it. */
export function toMessages(given: unknown, defaultRole: string): JsonObject[] {
  const message = isObject(given) ? object(given.message ?? given) : { content: given };
  const named = string(message.role)?.toLowerCase() || defaultRole;
  const role = ROLES.get(named) ?? named;
  const parts = partsOf(message);
  const results = parts.filter((part) => RESULTS.has(part.type)).map(toResult);
  if (role === "tool" && results.length === 0) {
    const content = message.contents || message.parts ? parts.map(toPart) : textOf(message.content);
    return [{ role, tool_call_id: string(message.tool_call_id ?? message.id), name: string(message.name), content }];
  }

  const listed = [...objects(structured(message.tool_calls)), ...objects([message.function_call])].map(toCall);
  // Some instrumentations give a call both in the content and in the list.
  const inline = parts.filter((part) => CALLS.has(part.type)).map(toCall);
  const calls = [...listed, ...inline.filter((call) => !listed.some(({ id }) => id === call.id))];
  const thoughts = parts.filter((part) => THOUGHTS.has(part.type));
  const content = parts
    .filter(({ type }) => !CALLS.has(type) && !RESULTS.has(type) && !THOUGHTS.has(type))
    .map(toPart)
    .filter((part) => part.text !== "");
  if (results.length > 0 && content.length + calls.length === 0) return results;
  return [
    ...results,
    {
      role,
      reasoning_content:
        thoughts.map((part) => textOf(part.content ?? part.text ?? part.thinking)).join("\n") || undefined,
      content: messageContent(content),
      tool_calls: calls.length > 0 ? calls : undefined,
    },
  ];
}

export const toTools = (list: unknown): unknown[] =>
  array(structured(list)).map((given) => {
    const value = structured(object(object(given).tool).json_schema ?? given);
    const { name, description, ...rest } = object(object(value).function ?? value);
    if (typeof name !== "string") return withSortedKeys(value);
    const geminiSchema = rest.parametersJsonSchema ?? rest.parameters_json_schema;
    const parameters = withSortedKeys(
      structured(rest.parameters ?? rest.input_schema ?? rest.inputSchema ?? geminiSchema),
    );
    return { type: "function", function: { name, description, parameters } };
  });
