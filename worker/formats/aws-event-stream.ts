// Bedrock's binary framing, around its own events or a model's.
import { EventStreamCodec } from "@smithy/eventstream-codec";
import { isObject, type JsonObject, object, omit, parseJson, string } from "./json.ts";

const decoder = new TextDecoder();
const codec = new EventStreamCodec(
  (bytes) => (typeof bytes === "string" ? bytes : decoder.decode(bytes)),
  (text) => Buffer.from(text),
);

/** Throws if the frame is cut or fails its checksums. */
function eventOf(frame: Uint8Array): unknown {
  const { headers, body } = codec.decode(frame);
  const header = (name: string): string | undefined => string(headers[name]?.value);
  const text = decoder.decode(body);
  // `p` is padding that hides the length of each event.
  const payload = omit(object(parseJson(text)), "p");
  const failure = header(":exception-type") ?? header(":error-code");
  if (failure !== undefined) {
    const message = string(payload.message ?? payload.Message) ?? header(":error-message") ?? text;
    return { type: "error", error: { ...payload, type: failure, message } };
  }
  const type = header(":event-type") ?? "";
  if (type !== "chunk") return { [type]: payload };
  return parseJson(Buffer.from(string(payload.bytes) ?? "", "base64").toString());
}

/** A frame opens with its length in four bytes and is under 32 MB, so its first byte is one that opens no text. */
export const isEventStream = (bytes: Uint8Array): boolean => bytes.length > 0 && bytes[0]! <= 1;

/** The events before the first frame that is cut or corrupt. One of Bedrock's own is `{ [its type]: payload }`. */
export function awsEvents(bytes: Uint8Array): JsonObject[] {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const events: JsonObject[] = [];
  try {
    for (let at = 0; at < bytes.length; at += view.getUint32(at)) {
      const event = eventOf(bytes.subarray(at, at + view.getUint32(at)));
      if (isObject(event)) events.push(event);
    }
  } catch {
    // Nothing after a bad frame can be trusted, not even where the next one starts.
  }
  return events;
}
