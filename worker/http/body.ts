import { gunzipSync } from "node:zlib";
import type { Reservation } from "../admission.ts";
import { ServiceError } from "../errors.ts";
import { parseExactly } from "../formats/big-integers.ts";
import { isTooIntricate } from "../formats/json.ts";
import { LIMITS } from "../limits.ts";
import { formatNumber } from "../numbers.ts";
import { quote } from "../text.ts";

const tooLarge = (limit: number): ServiceError =>
  new ServiceError(
    "too_large",
    `The body is larger than ${limit / 2 ** 20} MB, decompressed. Split it into smaller posts.`,
  );

/** Gives each chunk of a request's body. It stops reading at `limit` bytes. */
async function* chunksOf(request: Request, limit: number): AsyncGenerator<{ chunk: Uint8Array; size: number }> {
  let size = 0;
  for await (const chunk of (request.body ?? []) as AsyncIterable<Uint8Array>) {
    size += chunk.length;
    if (size > limit) throw tooLarge(limit);
    yield { chunk, size };
  }
}

/** The body as it was sent. Memory is reserved for its stated length, or as it arrives if it states none. */
async function receive(request: Request, limit: number, memory: Reservation | undefined): Promise<Buffer> {
  const statedLength = Number(request.headers.get("content-length")) || 0;
  if (statedLength > limit) throw tooLarge(limit);
  const chunks: Uint8Array[] = [];
  let refusal: unknown;
  for await (const { chunk, size } of chunksOf(request, limit)) {
    // The rest of a refused body is read and dropped. A sender that is cut off in mid-upload would not see the answer.
    if (refusal) continue;
    try {
      memory?.need("body", Math.max(statedLength, size));
      chunks.push(chunk);
    } catch (error) {
      refusal = error;
      chunks.length = 0;
    }
  }
  if (refusal) throw refusal;
  return Buffer.concat(chunks);
}

function gunzip(compressed: Buffer, limit: number): Uint8Array {
  try {
    return gunzipSync(compressed, { maxOutputLength: limit });
  } catch (error) {
    if (error instanceof RangeError) throw tooLarge(limit);
    throw new ServiceError(
      "invalid_argument",
      "Content-Encoding says gzip, but the body is not whole gzip data. Compress it, or drop the header.",
    );
  }
}

/** Gzip data ends in the size of its content (RFC 1952, 2.3.1). That can be false, or be that of its last part only. */
const statedGzipSize = (compressed: Buffer): number =>
  compressed.length < 4 ? 0 : compressed.readUInt32LE(compressed.length - 4);

/** A request's body, decompressed, of up to `limit` bytes. A route that takes only small bodies needs no `memory`. */
export async function readBody(request: Request, limit: number, memory?: Reservation): Promise<Uint8Array> {
  const encoding = request.headers.get("content-encoding")?.trim().toLowerCase() || "identity";
  if (encoding !== "identity" && encoding !== "gzip") {
    throw new ServiceError(
      "unsupported_encoding",
      `Content-Encoding ${quote(encoding)} is not read. Use gzip, or none.`,
    );
  }
  const received = await receive(request, limit, memory);
  if (encoding === "identity") return received;
  memory?.need("body", Math.min(statedGzipSize(received), limit));
  const body = gunzip(received, limit);
  memory?.need("body", body.length);
  return body;
}

function decode(bytes: Uint8Array): string {
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: false }).decode(bytes);
  } catch {
    throw new ServiceError(
      "invalid_json",
      "The body is not UTF-8 text. Save it as UTF-8, or send Content-Encoding: gzip if it is compressed.",
    );
  }
}

/** The text of a body that holds JSON. */
export function bodyText(bytes: Uint8Array): string {
  const text = decode(bytes);
  if (!isTooIntricate(text)) return text;
  throw new ServiceError(
    "too_large",
    `The body holds more than ${formatNumber(LIMITS.jsonContainers)} objects and arrays. Split it, or send large values as strings.`,
  );
}

export function parseBody(bytes: Uint8Array): unknown {
  const text = bodyText(bytes);
  try {
    return parseExactly(text);
  } catch (error) {
    // Keeping the digits of a big integer takes a level of the stack for each level of the JSON.
    if (error instanceof RangeError)
      throw new ServiceError("invalid_json", "The body nests too deep to be read. Send deep values as strings.");
    // Only the position is passed on, because the parser's own message quotes the body.
    const position = /at position (\d+)/.exec(String(error))?.[1];
    throw new ServiceError(
      "invalid_json",
      `The body is not valid JSON${position ? ` (at character ${position})` : ""}. Send one JSON object, with Content-Encoding: gzip if it is compressed.`,
    );
  }
}
