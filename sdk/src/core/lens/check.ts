// Checks of what callers pass.
import { ValidationError } from "./errors.ts";
import type { Protection, SegmentOptions } from "./types.ts";

/** Throws a `Fault` with `message` unless `isRight`. */
export function demand(
  isRight: unknown,
  message: string,
  Fault = ValidationError as new (message: string) => Error,
): asserts isRight {
  if (!isRight) throw new Fault(message);
}

export const isWithin = (value: unknown, least: number, most: number): value is number =>
  typeof value === "number" && value >= least && value <= most;

export const isCount = (value: unknown, least = 0): value is number =>
  Number.isSafeInteger(value) && (value as number) >= least;

export const isTexts = (value: unknown): boolean =>
  Array.isArray(value) && value.every((each) => typeof each === "string");

export function checkId(id: unknown): void {
  demand(
    typeof id === "string" && /^[\w.:-]{1,256}$/.test(id),
    "An id must be 1 to 256 letters, digits, dots, colons, hyphens or underscores.",
  );
}

export function checkContent(content: unknown): void {
  demand(typeof content === "string" && content !== "", "content must be a string that is not empty.");
}

/** Orders the tiers: `default`, then `priority(n)` by n, then `seed`, then `pinned`. Throws for anything else. */
export function rankOf(protection: Protection): number {
  const rank =
    { default: 0, seed: 1001, pinned: 1002 }[protection as string] ??
    Number(/^priority\((\d{1,3})\)$/.exec(protection)?.[1]) + 1;
  demand(rank >= 0, 'protection must be "default", "priority(0)" to "priority(999)", "seed" or "pinned".');
  return rank;
}

const ROLES = ["system", "user", "assistant", "tool"];

export function checkOptions(options: SegmentOptions): void {
  const { id, protection, importance, role, origin, tags = [], toolCallIds = [], tokenCount } = options;
  demand(role == null || ROLES.includes(role), `role must be one of ${ROLES.join(", ")}.`);
  demand(origin == null || typeof origin === "string", "origin must be a string.");
  if (id !== undefined) checkId(id);
  if (protection !== undefined) rankOf(protection);
  demand(importance === undefined || isWithin(importance, 0, 1), "importance must be from 0 to 1.");
  demand(isTexts(tags) && isTexts(toolCallIds), "tags and toolCallIds must be arrays of strings.");
  demand(tokenCount === undefined || isCount(tokenCount), "tokenCount must be a whole number, 0 or more.");
}
