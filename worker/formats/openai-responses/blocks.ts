// The items that requests and replies share.
import { contentBlocks, inside, marked, otherBlock, reasoningBlock, resultBlocks, roleOf, signed } from "../blocks.ts";
import { asText, isObject, objects, string } from "../json.ts";
import type { Block, Place } from "../types.ts";

export function itemBlocks(item: unknown, path: string, message?: number): Block[] {
  const place: Place = { path, message, role: "assistant" };
  if (!isObject(item)) return [otherBlock({ ...place, role: "other" }, item)];
  const type = string(item.type) ?? "message";
  const callId = string(item.call_id);

  if (type === "message") {
    return marked(contentBlocks(item.content, { ...inside(place, ".content"), role: roleOf(item.role) }), item);
  }
  if (type === "reasoning") {
    const texts = [...objects(item.summary), ...objects(item.content)].map((part) => asText(part.text));
    return [signed(reasoningBlock(place, texts.join("\n"), item.encrypted_content), item.encrypted_content)];
  }
  if (type.endsWith("_call_output")) {
    const output = inside(place, ".output");
    return marked(resultBlocks(item.output, output, output.path, { callId }), item);
  }
  // The caller answers calls that have a call_id. The provider runs the others itself, web search for one.
  if (type.endsWith("_call") && callId !== undefined && type !== "tool_search_call") {
    const text = asText(item.arguments ?? item.input ?? item.action ?? item.operation);
    const name = string(item.name) ?? type.slice(0, -"_call".length);
    return marked([{ ...place, kind: "tool_call", callId, name, text }], item);
  }
  return [otherBlock(place, item)];
}
