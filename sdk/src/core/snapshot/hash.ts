import { createHash } from "node:crypto";
import type { SnapshotCall } from "./types.ts";

export const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** JSON in which equal values have equal text. An object would put keys that are numbers first, so it is built as text. */
export function sortedJson(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(sortedJson).join()}]`;
  if (!isObject(value)) return JSON.stringify(value) ?? "null";
  const keys = Object.keys(value).filter((key) => value[key] !== undefined);
  return `{${keys
    .sort()
    .map((key) => `${JSON.stringify(key)}:${sortedJson(value[key])}`)
    .join()}}`;
}

export const digest = (text: string): string => `sha256:${createHash("sha256").update(text).digest("hex")}`;

/** agentsnap hashed a result with its keys as they came. That hash is kept beside ours, to compare with its files. */
export const unsortedHashes = new WeakMap<SnapshotCall, string>();

export function hashResult(call: SnapshotCall, result: unknown): void {
  const isText = typeof result === "string";
  call.result_hash = digest(isText ? result : sortedJson(result));
  if (!isText) unsortedHashes.set(call, digest(JSON.stringify(result) ?? "null"));
}
