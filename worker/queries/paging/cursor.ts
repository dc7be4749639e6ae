import * as z from "zod";
import { ServiceError } from "../../errors.ts";
import { parseJson } from "../../formats/json.ts";
import { sha256 } from "../../text.ts";
import { arrayOf } from "../../validation.ts";
import { argument, phrase, withNextStep } from "../../phrase.ts";

/** What a first page resolved, so that later pages stay with it when a late step or a newer trace arrives. */
export interface Pins {
  /** The trace that "latest" was. */
  traces: string[];
  steps: [index: number, id: string][];
}

export interface Cursor extends Pins {
  position: number[];
  check: string;
}

const cursorSchema = z.tuple([
  arrayOf(z.int().nonnegative()),
  arrayOf(z.string()),
  arrayOf(z.tuple([z.int(), z.string()])),
  z.string(),
]);

export const invalidCursor = (why: string): ServiceError =>
  new ServiceError(
    "invalid_cursor",
    withNextStep(
      `The cursor ${why}.`,
      phrase`Pass the ${argument("cursor")} exactly as given, with the same arguments, or leave it out to start again.`,
    ),
  );

/** Ties a cursor to the query and arguments in `scope`. It catches mistakes, and is no secret. */
export const checkOf = (scope: unknown[], position: number[]): string =>
  sha256(JSON.stringify([scope, position])).slice(0, 8);

export const writeCursor = (scope: unknown[], { traces, steps }: Pins, position: number[]): string =>
  Buffer.from(JSON.stringify([position, traces, steps, checkOf(scope, position)])).toString("base64url");

export function readCursor(text: string | undefined): Cursor | undefined {
  if (text === undefined) return undefined;
  const parsed = cursorSchema.safeParse(parseJson(Buffer.from(text, "base64url").toString()));
  if (!parsed.success) throw invalidCursor("is not one that this service gave");
  const [position, traces, steps, check] = parsed.data;
  return { position, traces, steps, check };
}
