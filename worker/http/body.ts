import { gunzipSync } from "node:zlib";
import { ServiceError } from "../errors.ts";
import { parseExactly } from "../formats/big-integers.ts";
import { isTooIntricate } from "../formats/json.ts";
import { LIMITS } from "../limits.ts";
import { formatNumber, quote } from "../text.ts";

const tooLarge = (limit: number): ServiceError =>
  new ServiceError(
    "too_large",
    `The body is larger than ${limit / 2 ** 20} MB, decompressed. Split it into smaller posts.`,
  );

/** A request's body, decompressed. It stops reading at `limit` bytes. */
export async function readBody(request: Request, limit: number): Promise<Uint8Array> {
  const encoding = request.headers.get("content-encoding")?.trim().toLowerCase() || "identity";
  if (encoding !== "identity" && encoding !== "gzip") {
    throw new ServiceError(
      "unsupported_encoding",
      `Content-Encoding ${quote(encoding)} is not read. Use gzip, or none.`,
    );
  }
  if (Number(request.headers.get("content-length")) > limit) throw tooLarge(limit);
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of (request.body ?? []) as AsyncIterable<Uint8Array>) {
    size += chunk.length;
    if (size > limit) throw tooLarge(limit);
    chunks.push(chunk);
  }
  if (encoding === "identity") return Buffer.concat(chunks);
  try {
    return gunzipSync(Buffer.concat(chunks), { maxOutputLength: limit });
  } catch (error) {
    if (error instanceof RangeError) throw tooLarge(limit);
    throw new ServiceError(
      "invalid_argument",
      "Content-Encoding says gzip, but the body is not whole gzip data. Compress it, or drop the header.",
    );
  }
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
