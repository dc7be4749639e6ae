// The content parts that requests and replies share.
import { contentBlocks, reasoningBlock, resultBlocks } from "../blocks.ts";
import { asText, type JsonObject, string } from "../json.ts";
import type { Block, Place } from "../types.ts";

function readPart(part: JsonObject, place: Place): Block[] | undefined {
  switch (part.type) {
    case "tool_use":
      return [
        { ...place, kind: "tool_call", callId: string(part.id), name: string(part.name), text: asText(part.input) },
      ];
    case "tool_result":
      return resultBlocks(part.content, place, `${place.path}.content`, {
        callId: string(part.tool_use_id),
        isError: part.is_error === true,
      });
    case "thinking":
    case "redacted_thinking":
      return [reasoningBlock(place, string(part.thinking), part.data ?? part.signature)];
    default:
      return undefined;
  }
}

export const messageContent = (content: unknown, place: Place): Block[] => contentBlocks(content, place, readPart);
