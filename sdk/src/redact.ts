import { type Bytes, toText } from "./core/bytes.ts";
import { toJson } from "./core/json.ts";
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
    let result: string | undefined;
    const apply = (was: string): string => {
      // A hook that gives no text, such as an async one, throws here.
      const now = replaced.get(was) ?? hook(was, where).concat();
      if (now !== was) replaced.set(was, (result = now));
      return now;
    };
    const text = toText(body);
    if (!/^\s*([[{]\s*[[{"]|:|data:|event:|id:)/.test(text) || /^data: ?[^[{ ]/m.test(text))
      return (apply(text), result);

    const parts = text.split(STRING);
    /** The places of each value. A stream sends one in many pieces under one key, and a secret can span them. */
    const values: Record<string, number[]> = {};
    for (let at = 1; at < parts.length; at += 2) {
      const key = parts[at - 2]!;
      const name =
        where === "response" && /^"(.*(content|text|json)|delta|arguments|thinking|re[afs].*|transcript)"/.test(key)
          ? key
          : at;
      if (!/^\s*:/.test(parts[at + 1]!)) (values[name] ??= []).push(at);
    }
    for (const places of Object.values(values)) {
      const pieces = places.map((at) => JSON.parse(parts[at]!) as string);
      let rest = apply(pieces.join(""));
      // Each piece takes the redacted whole up to its own end, so the text around a secret stays where it was.
      pieces.forEach((piece, order) => {
        let now = rest;
        if (order + 1 < pieces.length) {
          const own = apply(piece);
          now = rest.slice(0, rest.includes(own) ? rest.indexOf(own) + own.length : 0);
          rest = rest.slice(now.length);
        }
        if (pieces.length > 1) now = apply(now);
        if (now !== piece) parts[places[order]!] = toJson(now);
      });
    }
    return result === undefined ? result : parts.join("");
  };
}
