// The bodies of a HAR entry as bytes, however the browser, proxy or recorder wrote them.
import { isUtf8 } from "node:buffer";
import { brotliDecompressSync, unzipSync, zstdDecompressSync } from "node:zlib";
import { ServiceError } from "../../../errors.ts";
import { isEventStream } from "../../../formats/aws-event-stream.ts";
import { array, asText, type JsonObject, object, objects, parseJson, string } from "../../../formats/json.ts";
import { LIMITS } from "../../../limits.ts";

const DECOMPRESSORS = new Map<unknown, (bytes: Buffer, options: { maxOutputLength: number }) => Buffer>([
  ["gzip", unzipSync],
  ["deflate", unzipSync],
  ["br", brotliDecompressSync],
  ["zstd", zstdDecompressSync],
]);

/** `message` is an entry's request or response, and `name` is in lower case. No header's value is ever stored. */
export const headerOf = (message: JsonObject, name: string): string | undefined =>
  string(objects(message.headers).find((header) => string(header.name)?.toLowerCase() === name)?.value);

function decode(content: JsonObject, text: string): Buffer {
  // Polly.JS wrote hex before it wrote base64, and writes a compressed body as a JSON list of its chunks.
  const isBase64 = (content.encoding ?? content._encoding) === "base64";
  if (!isBase64 && content._isBinary !== true) return Buffer.from(text);
  const chunks = text.startsWith("[") ? array(parseJson(text)) : [text];
  return Buffer.concat(chunks.map((chunk) => Buffer.from(asText(chunk), isBase64 ? "base64" : "hex")));
}

export class BodyReader {
  /** How many more bytes may come of decompressing. A small file could otherwise fill the service's memory. */
  #room: number;

  constructor(maxInflatedBytes: number) {
    this.#room = maxInflatedBytes;
  }

  /** The body of a request or response. Undefined if the file has none, or one that cannot be decompressed. */
  read(message: JsonObject): Buffer | undefined {
    const content = object(message.postData ?? message.content);
    const text = string(content.text);
    if (!text) return undefined;
    const bytes = decode(content, text);
    // HAR asks for decompressed bodies, and keeps the header all the same. Only some recorders leave a body compressed.
    const decompress = DECOMPRESSORS.get(headerOf(message, "content-encoding")?.trim().toLowerCase());
    if (!decompress || isUtf8(bytes)) return bytes;
    const maxOutputLength = Math.max(1, Math.min(this.#room, LIMITS.requestBytes));
    try {
      const inflated = decompress(bytes, { maxOutputLength });
      this.#room -= inflated.length;
      return inflated;
    } catch (error) {
      if (error instanceof RangeError && maxOutputLength < LIMITS.requestBytes)
        throw new ServiceError("too_large", "The file's compressed bodies are too large to post. Use ctxtrail import.");
      return isEventStream(bytes) ? bytes : undefined;
    }
  }
}
