import type { FoldedStream } from "../format.ts";
import { array, asText, count, isObject, type JsonObject, objects, omit } from "../json.ts";

type PartList = "content" | "summary";

/** For each kind of delta event: the item's list that it writes into, if any, and the field. */
const DELTAS = new Map<unknown, { list?: PartList; field: string }>([
  ["response.output_text.delta", { list: "content", field: "text" }],
  ["response.refusal.delta", { list: "content", field: "refusal" }],
  ["response.reasoning_text.delta", { list: "content", field: "text" }],
  ["response.reasoning_summary_text.delta", { list: "summary", field: "text" }],
  ["response.function_call_arguments.delta", { field: "arguments" }],
  ["response.custom_tool_call_input.delta", { field: "input" }],
]);
const LAST_EVENTS: unknown[] = ["response.completed", "response.incomplete", "response.failed"];

/** The part of `item` that an event is about, added if it is new. An event that holds a whole part replaces it. */
function placePart(item: JsonObject, list: PartList, event: JsonObject): JsonObject {
  const parts = objects(item[list]);
  const index = Math.min(count(event[`${list}_index`]) ?? 0, parts.length);
  const part = isObject(event.part) ? event.part : (parts[index] ?? {});
  parts[index] = part;
  item[list] = parts;
  return part;
}

function applyToItem(item: JsonObject, event: JsonObject): void {
  const delta = DELTAS.get(event.type);
  if (isObject(event.part)) placePart(item, "summary_index" in event ? "summary" : "content", event);
  else if (delta) {
    const target = delta.list ? placePart(item, delta.list, event) : item;
    target[delta.field] = asText(target[delta.field]) + asText(event.delta);
  }
}

/** The last event holds the whole response. The deltas matter only for a stream that was cut short. */
export function foldStream(events: JsonObject[]): FoldedStream {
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
