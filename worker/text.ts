import { createHash } from "node:crypto";

export const sha256 = (data: string | Uint8Array): string => createHash("sha256").update(data).digest("hex");

export const byteLength = (text: string): number => Buffer.byteLength(text);

/** The nearest place at or before `at` that is not inside a surrogate pair. */
export const characterStart = (text: string, at: number): number =>
  (text.codePointAt(at - 1) ?? 0) > 0xffff ? at - 1 : at;

// V8 keeps the whole of a string alive for as long as a slice of it lives, and summaries outlive their requests.
const detach = (text: string): string => structuredClone(text);

export const clip = (text: string, length: number): string =>
  text.length <= length ? text : detach(`${text.slice(0, characterStart(text, length - 1))}…`);

/** `length` characters from `from`, with an ellipsis on each side where the text goes on. */
export const excerpt = (text: string, from: number, length: number): string =>
  from <= 0 ? clip(text, length) : detach(`…${clip(text.slice(characterStart(text, from)), length)}`);

/** A caller's value, made fit for an error message. */
export const quote = (value: string): string => JSON.stringify(clip(value, 60));
