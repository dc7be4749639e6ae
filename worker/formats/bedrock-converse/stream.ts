import type { FoldedStream } from "../format.ts";
import { asText, isObject, type JsonObject, object, objects, omit, parseJson, string } from "../json.ts";

/** One content block as it arrives. */
interface Draft {
  start: JsonObject;
  deltas: JsonObject[];
}

const joined = (pieces: JsonObject[], key: string): string => pieces.map((piece) => string(piece[key]) ?? "").join("");

/** Each piece is base64 by itself, padding included. */
const joinedBytes = (pieces: JsonObject[], key: string): string =>
  Buffer.concat(pieces.map((piece) => Buffer.from(string(piece[key]) ?? "", "base64"))).toString("base64");

function finishBlock({ start, deltas }: Draft): JsonObject {
  const pieces = (key: string): JsonObject[] => objects(deltas.flatMap((delta) => delta[key]));
  if (isObject(start.toolUse)) {
    const json = joined(pieces("toolUse"), "input");
    // A call that was cut off keeps the text of its arguments, so that it can be read.
    return { toolUse: { ...start.toolUse, input: parseJson(json || "{}") ?? json } };
  }
  if (isObject(start.toolResult)) return { toolResult: { ...start.toolResult, content: pieces("toolResult") } };
  if (isObject(start.image)) {
    const sources = pieces("image").map((image) => object(image.source));
    const bytes = joinedBytes(sources, "bytes");
    return { image: { ...start.image, source: bytes ? { bytes } : sources[0] } };
  }
  const thoughts = pieces("reasoningContent");
  if (thoughts.length > 0) {
    const redactedContent = joinedBytes(thoughts, "redactedContent");
    const signature = joined(thoughts, "signature");
    const reasoningText = { text: joined(thoughts, "text"), ...(signature && { signature }) };
    return { reasoningContent: redactedContent ? { redactedContent } : { reasoningText } };
  }
  const text = joined(deltas, "text");
  const citations = pieces("citation");
  return citations.length > 0 ? { citationsContent: { content: [{ text }], citations } } : { ...start, text };
}

export function foldStream(events: JsonObject[]): FoldedStream {
  const fields = new Map<string, unknown>();
  const drafts = new Map<string, Draft>();
  for (const event of events) {
    const piece = event.contentBlockStart ?? event.contentBlockDelta;
    if (isObject(piece)) {
      const index = asText(piece.contentBlockIndex);
      const draft = drafts.get(index) ?? { start: object(piece.start), deltas: [] };
      drafts.set(index, draft);
      draft.deltas.push(object(piece.delta));
    }
    const ending = event.error ? omit(event, "type") : object(event.messageStop ?? event.metadata);
    for (const [key, value] of Object.entries(ending)) fields.set(key, value);
  }
  const content = [...drafts.values()].map(finishBlock);
  return {
    body: { output: { message: { role: "assistant", content } }, ...Object.fromEntries(fields) },
    finished: events.some((event) => event.messageStop),
  };
}
