// Builds a request from ctxdiff's flat list of blocks. That has no message boundaries, and does not say which API was
// called, so every provider's blocks become Chat Completions.
import { asText, isObject, type JsonObject, object, objects, omit, parseJson, string } from "../../../formats/json.ts";

export interface CtraceBlock {
  hash: string;
  role: string;
  kind: string;
  text: string;
  tokens: number;
  /** Whether the text is not what was hashed: an image's description, or what redaction left. */
  isAltered: boolean;
}

interface Message {
  role: string;
  content?: unknown;
  tool_calls?: JsonObject[];
  tool_call_id?: unknown;
  name?: unknown;
  cache_control?: unknown;
}

/** Two images, or two redacted texts, can have the same placeholder. The hash keeps them from being taken for the same content. */
export const textOf = ({ text, hash, isAltered }: CtraceBlock): string =>
  isAltered ? `${text} #${hash.slice(0, 8)}` : text;

function callIn(part: JsonObject): JsonObject | undefined {
  if (isObject(part.function) || isObject(part.custom)) return part;
  const wrapped = part.toolUse ?? part.functionCall ?? part.function_call;
  const isBare = part.type === undefined && "name" in part && "arguments" in part;
  const isTyped = part.type === "tool_use" || (asText(part.type).endsWith("_call") && "call_id" in part);
  if (!isObject(wrapped) && !isBare && !isTyped) return undefined;
  const call = object(wrapped ?? part);
  const input = call.arguments ?? call.input ?? call.args ?? call.action;
  const id = call.call_id ?? call.toolUseId ?? call.id;
  return { id, type: "function", function: { name: call.name ?? call.type, arguments: asText(input) } };
}

function resultIn(part: JsonObject): Message | undefined {
  const wrapped = part.toolResult ?? part.functionResponse ?? part.function_response;
  if (!isObject(wrapped) && part.type !== "tool_result" && !asText(part.type).endsWith("_call_output"))
    return undefined;
  const result = object(wrapped ?? part);
  const content = part.toolResult
    ? objects(result.content)
        .map((each) => asText(each.text ?? each.json ?? each))
        .join("\n")
    : (result.content ?? result.output ?? asText(result.response));
  const id = result.tool_use_id ?? result.toolUseId ?? result.call_id ?? result.id;
  return { role: "tool", tool_call_id: id, name: result.name, content, cache_control: part.cache_control };
}

/** Gemini lists many functions in one tool. */
function schemasIn(block: CtraceBlock): unknown[] {
  const tool = object(parseJson(block.text));
  return [
    tool.functionDeclarations ?? tool.function_declarations ?? parseJson(block.text) ?? { description: textOf(block) },
  ].flat();
}

/** Whether a result that follows would have no call left to answer. */
function isAnswered(messages: Message[]): boolean {
  const callerIndex = messages.findLastIndex(({ role }) => role !== "tool");
  const resultCount = messages.length - 1 - callerIndex;
  return resultCount >= (messages[callerIndex]?.tool_calls?.length ?? 0);
}

function addPart(messages: Message[], block: CtraceBlock): void {
  const part = object(block.kind === "content_part" ? parseJson(block.text) : undefined);
  const last = messages.at(-1);
  // ctxdiff files the Responses API's own items under the user.
  const role = /^reasoning$|_call$/.test(asText(part.type)) ? "assistant" : block.role;
  const call = role === "assistant" && callIn(part);
  const result = role !== "assistant" && resultIn(part);
  const content = string(part.type) === undefined ? { type: "text", text: textOf(block) } : part;
  const continuesLast = last?.role === role && (role !== "tool" || isAnswered(messages));

  if (result) {
    messages.push(result);
  } else if (call && continuesLast) {
    last.tool_calls ??= [];
    last.tool_calls.push(call);
  } else if (call) {
    messages.push({ role, tool_calls: [call] });
  } else if (continuesLast && (Array.isArray(last.content) || last.tool_calls)) {
    last.content = [last.content ?? [], content].flat();
  } else {
    messages.push({ role, content: [content] });
  }
}

export function requestOf(params: JsonObject, all: CtraceBlock[]): JsonObject {
  // Bedrock's cache points move from call to call, and are no content.
  const blocks = all.filter(({ text }) => !text.startsWith('{"cachePoint":'));
  const tools = blocks.filter(({ kind }) => kind === "tool_schema").flatMap(schemasIn);
  const messages: Message[] = [];
  for (const block of blocks) {
    if (block.kind === "tool_schema") continue;
    if (block.kind === "message") messages.push({ role: block.role, content: textOf(block) });
    else addPart(messages, block);
  }
  const model = params.model ?? params.modelId;
  return { ...omit(params, "modelId"), model, tools: tools.length > 0 ? tools : undefined, messages };
}

/** Redaction that replaces a whole part may have hidden a call or a result, whose other half would look orphaned. */
export const hasHiddenCalls = (blocks: CtraceBlock[]): boolean =>
  blocks.some(({ kind }) => kind === "tool_schema") &&
  blocks.some(({ kind, isAltered, text }) => isAltered && kind === "content_part" && !isObject(parseJson(text)));
