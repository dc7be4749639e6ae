import type { FoldedStream } from "../format.ts";
import { array, count, isObject, type JsonObject, object, objects, omit, present } from "../json.ts";

/** The fields that arrive in pieces. Any other is repeated whole, or sent once. */
const STREAMED = new Set([
  "content",
  "reasoning",
  "reasoning_content",
  "refusal",
  "arguments",
  "input",
  "text",
  "summary",
  "transcript",
  "data",
]);

/** Random padding that hides the length of each chunk. */
const PADDING = ["obfuscation", "p"];

function asParts(content: unknown): unknown[] {
  if (typeof content !== "string") return array(content);
  return content ? [{ type: "text", text: content }] : [];
}

/** The earlier entry of a list that `item` goes on with, if any. */
function continued(list: JsonObject[], item: JsonObject, key: string): JsonObject | undefined {
  const last = list.at(-1);
  if (key !== "tool_calls") {
    const textual = "text" in item || "summary" in item || "thinking" in item || "signature" in item;
    return textual && last && last.type === item.type && last.index === item.index ? last : undefined;
  }
  // Some hosts give every call index 0, or none. A new id is a new call.
  const earlier = item.index == null ? last : list.slice(-500).findLast((call) => call.index === item.index);
  return item.id && earlier?.id && item.id !== earlier.id ? undefined : earlier;
}

function merge(into: JsonObject, delta: JsonObject): void {
  for (const [key, value] of Object.entries(delta)) {
    if (key === "__proto__") continue;
    const before = Object.hasOwn(into, key) ? into[key] : undefined;
    if (Array.isArray(value) || (Array.isArray(before) && key === "content")) {
      const list = asParts(before) as JsonObject[];
      into[key] = list;
      for (const item of asParts(value).filter(isObject)) {
        const earlier = continued(list, item, key);
        if (earlier) merge(earlier, item);
        else list.push(item);
      }
    } else if (isObject(value) && isObject(before)) merge(before, value);
    else if (typeof value === "string" && typeof before === "string" && STREAMED.has(key)) into[key] = before + value;
    else if (before == null || (value != null && value !== "")) into[key] = value;
  }
}

function finishChoice({ delta, ...choice }: JsonObject): JsonObject {
  const message: JsonObject = { role: "assistant", content: null, ...present(delta) };
  if (objects(message.tool_calls).length > 0) {
    message.tool_calls = objects(message.tool_calls).map((call) => omit(call, "index"));
    if (message.content === "") message.content = null;
  }
  if (object(delta).refusal === null) message.refusal = null;
  return { ...choice, message, finish_reason: choice.finish_reason ?? null };
}

export function foldStream(chunks: JsonObject[]): FoldedStream {
  const fields = new Map<string, unknown>();
  const choices = new Map<number, JsonObject>();
  for (const chunk of chunks) {
    for (const [key, value] of Object.entries(omit(chunk, "choices", ...PADDING))) {
      // Azure opens with a chunk whose id and model are empty.
      if (value || !fields.has(key)) fields.set(key, value);
    }
    for (const piece of objects(chunk.choices)) {
      const index = count(piece.index) ?? 0;
      const choice = choices.get(index) ?? { index };
      choices.set(index, choice);
      merge(choice, omit(piece, "message"));
    }
  }
  const folded = [...choices].sort(([a], [b]) => a - b).map(([, choice]) => finishChoice(choice));
  return {
    body: { ...Object.fromEntries(fields), object: "chat.completion", choices: folded },
    finished: folded.length > 0 && folded.every((choice) => choice.finish_reason),
  };
}
