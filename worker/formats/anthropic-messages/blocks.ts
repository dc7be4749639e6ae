// The content parts that requests and replies share.
import { contentBlocks, otherBlock, reasoningBlock, resultBlocks, signed, toolSchemaBlock } from "../blocks.ts";
import { asText, type JsonObject, object, string } from "../json.ts";
import type { Block, Place } from "../types.ts";

/** A tool that is offered from the middle of a conversation on, by its definition or by the name of a deferred one. */
function addedTool(tool: JsonObject, { path, message }: Place): Block {
  const schema = object(tool.definition ?? tool);
  return { ...toolSchemaBlock(path, string(schema.name), schema), message, isDeferred: undefined };
}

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
    case "redacted_thinking": {
      const signature = part.data ?? part.signature;
      return [signed(reasoningBlock(place, string(part.thinking), signature), signature)];
    }
    case "tool_addition":
      return [addedTool(object(part.tool), place)];
    case "compaction":
      // A compaction that failed leaves a block with no summary, and the history stays in force.
      return (part.content ?? part.encrypted_content)
        ? undefined
        : [{ ...otherBlock(place, part), isCompaction: undefined }];
    default:
      return undefined;
  }
}

export const messageContent = (content: unknown, place: Place): Block[] => contentBlocks(content, place, readPart);
