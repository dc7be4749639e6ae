import { type Bytes, toText } from "./bytes.ts";
import { toJson } from "./json.ts";
import type { Redact, Where } from "./types.ts";

/** A string that is cut short matches too, and then fails to parse. */
const STRING = /("[^"\\]*(?:\\.[^"\\]*)*"?)/;

/** Gives undefined if nothing was redacted. Throws if the hook does, or if the body is not text. */
export type Redactor = (body: string | Bytes, where: Where) => string | undefined;

/** Runs `hook` on each string value of JSON or an event stream, and leaves every other byte as it is. */
export function redactor(hook: Redact): Redactor {
  // A text keeps its first replacement, so that history does not seem to change from one call to the next.
  const replaced = new Map<string, string>();

  return (body, where) => {
    const text = toText(body);
    let result: string | undefined;
    /** The places of each value. A stream sends one in many pieces, and a secret can span them. */
    const values = new Map<unknown, [parts: string[], at: number][]>();
    const isPlain = !/^\s*(data:|event:|[[{]\s*[[{"]|[":])/.test(text);
    const lines = (isPlain ? [toJson(text)] : text.split(/^(?=data:)/m)).map((line) => {
      const parts = line.split(STRING);
      for (let at = 1; at < parts.length; at += 2) {
        if (/^\s*:/.test(parts[at + 1]!)) continue;
        const key = parts[at - 2]!;
        const isPiece =
          /content|text|delta|arguments|json|thinking|reasoning|response/.test(key) &&
          /^data:.*"(delta|candidates|response":")/.test(line);
        const name = isPiece ? key + line.match(/index":\s*\d+/g) : {};
        values
          .set(name, values.get(name) ?? [])
          .get(name)!
          .push([parts, at]);
      }
      return parts;
    });
    for (const pieces of values.values()) {
      const was = pieces.map(([parts, at]) => JSON.parse(parts[at]!) as string).join("");
      // A hook that gives no text, such as an async one, throws here.
      let now = replaced.get(was) ?? hook(was, where).concat();
      if (now === was) continue;
      replaced.set(was, (result = now));
      for (const [parts, at] of pieces) [parts[at], now] = [toJson(now), ""];
    }
    return isPlain || result === undefined ? result : lines.flat().join("");
  };
}
