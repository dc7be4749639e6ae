import type { FoldedStream } from "../format.ts";
import { array, type JsonObject, object, string } from "../json.ts";

/** Each event has a piece of the text or of the thinking, or whole calls. The last has the counts, or an error. */
export function foldStream(events: JsonObject[]): FoldedStream {
  const pieces = events.map((event) => object(event.message));
  const joined = (field: string): string => pieces.map((piece) => string(piece[field]) ?? "").join("");
  const thinking = joined("thinking");
  const calls = pieces.flatMap((piece) => array(piece.tool_calls));
  const message = {
    role: "assistant",
    content: joined("content"),
    ...(thinking !== "" && { thinking }),
    ...(calls.length > 0 && { tool_calls: calls }),
  };
  const fields = Object.fromEntries(events.flatMap((event) => Object.entries(event)));
  return { body: { ...fields, message }, finished: fields.done === true };
}
