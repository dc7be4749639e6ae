import {
  contentBlocks,
  inside,
  marked,
  otherBlock,
  reasoningBlock,
  resultBlocks,
  roleOf,
  toolSchemaBlocks,
} from "./blocks.ts";
import { array, asText, count, isObject, type JsonObject, object, objects, omit, string } from "./json.ts";
import type { Block, Format, HeldContext, Place } from "./types.ts";

function itemBlocks(item: unknown, path: string, message?: number): Block[] {
  const place: Place = { path, message, role: "assistant" };
  if (!isObject(item)) return [otherBlock({ ...place, role: "other" }, item)];
  const type = string(item.type) ?? "message";
  const callId = string(item.call_id);

  if (type === "message") {
    return marked(contentBlocks(item.content, { ...inside(place, ".content"), role: roleOf(item.role) }), item);
  }
  if (type === "reasoning") {
    const texts = [...objects(item.summary), ...objects(item.content)].map((part) => asText(part.text));
    return [reasoningBlock(place, texts.join("\n"), item.encrypted_content)];
  }
  if (type.endsWith("_call_output")) {
    const output = inside(place, ".output");
    return marked(resultBlocks(item.output, output, output.path, { callId }), item);
  }
  // The caller answers calls that have a call_id. The provider runs the others itself, web search for one.
  if (type.endsWith("_call") && callId !== undefined && type !== "tool_search_call") {
    const text = asText(item.arguments ?? item.input ?? item.action ?? item.operation);
    return marked([{ ...place, kind: "tool_call", callId, name: string(item.name) ?? type.slice(0, -5), text }], item);
  }
  return [otherBlock(place, item)];
}

function heldContext(body: JsonObject): HeldContext[] {
  const ids = {
    previous_response: body.previous_response_id,
    conversation: object(body.conversation).id ?? body.conversation,
    prompt: object(body.prompt).id,
  };
  return Object.entries(ids).flatMap(([kind, id]) => (string(id) ? [{ kind, id } as HeldContext] : []));
}

/** For each kind of delta event: the item's list that it writes into, if any, and the field. */
const DELTAS = new Map<unknown, [list: "content" | "summary" | undefined, field: string]>([
  ["response.output_text.delta", ["content", "text"]],
  ["response.refusal.delta", ["content", "refusal"]],
  ["response.reasoning_text.delta", ["content", "text"]],
  ["response.reasoning_summary_text.delta", ["summary", "text"]],
  ["response.function_call_arguments.delta", [undefined, "arguments"]],
  ["response.custom_tool_call_input.delta", [undefined, "input"]],
]);
const LAST_EVENTS: unknown[] = ["response.completed", "response.incomplete", "response.failed"];

function applyToItem(item: JsonObject, event: JsonObject): void {
  const partIn = (name: string): JsonObject => {
    const parts = (item[name] = objects(item[name]));
    const at = Math.min(count(event[`${name}_index`]) ?? 0, parts.length);
    return (parts[at] = isObject(event.part) ? event.part : (parts[at] ?? {}));
  };
  const delta = DELTAS.get(event.type);
  if (isObject(event.part)) partIn("summary_index" in event ? "summary" : "content");
  else if (delta) {
    const [list, field] = delta;
    const target = list ? partIn(list) : item;
    target[field] = asText(target[field]) + asText(event.delta);
  }
}

/** The last event holds the whole response. The deltas matter only for a stream that was cut short. */
function fold(events: JsonObject[]): { body: JsonObject; finished: boolean } {
  let body: JsonObject = { object: "response" };
  const items = new Map<unknown, JsonObject>();
  for (const event of events) {
    const item = items.get(event.output_index);
    if (isObject(event.response)) body = event.response;
    else if (isObject(event.item)) items.set(event.output_index, event.item);
    else if (event.type === "error") body = { ...body, error: event.error ?? omit(event, "type", "sequence_number") };
    else if (item) applyToItem(item, event);
  }
  return {
    body: array(body.output).length > 0 ? body : { ...body, output: [...items.values()] },
    finished: events.some((event) => LAST_EVENTS.includes(event.type)),
  };
}

export const openaiResponses: Format = {
  name: "openai-responses",
  path: /\/responses\/?$/,
  ownsRequest: (body) => body.messages === undefined && (Array.isArray(body.input) || typeof body.input === "string"),
  ownsReply: (body) =>
    body.object === "response" || Array.isArray(body.output) || Boolean(string(body.type)?.startsWith("response.")),

  readRequest: (body) => ({
    messagesKey: "input",
    blockKeys: ["tools", "instructions"],
    blocks: [
      ...toolSchemaBlocks(body, "tools"),
      ...contentBlocks(body.instructions, { path: "instructions", role: "system" }),
      ...(Array.isArray(body.input)
        ? body.input.flatMap((item, index) => itemBlocks(item, `input[${index}]`, index))
        : contentBlocks(body.input, { path: "input", message: 0, role: "user" })),
    ],
    maxOutputTokens: count(body.max_output_tokens),
    held: heldContext(body),
  }),

  fold,

  readReply(body) {
    const reason = string(object(body.incomplete_details).reason);
    const parts = objects(body.output).flatMap((item) => objects(item.content));
    return {
      blocks: array(body.output).flatMap((item, at) => itemBlocks(item, `output[${at}]`)),
      stopReason: reason ?? (body.status === "in_progress" ? undefined : string(body.status)),
      cutOff: reason === "max_output_tokens",
      refused: reason === "content_filter" || parts.some((part) => part.type === "refusal"),
    };
  },
};
