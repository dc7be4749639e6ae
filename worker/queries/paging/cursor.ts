import * as z from "zod";
import { ServiceError } from "../../errors.ts";
import { parseJson } from "../../formats/json.ts";
import { sha256 } from "../../text.ts";
import { arrayOf } from "../../validation.ts";
import { argument, phrase, withNextStep } from "../../phrase.ts";

/** What a first page took its arguments to mean. Later pages keep to it when a late step or a newer trace arrives. */
export interface Resolved {
  /** The trace that "latest" was. */
  traceId?: string;
  steps: { index: number; id: string }[];
}

export interface Cursor extends Resolved {
  /** Where the next page starts, in numbers that each query gives its own meaning. */
  position: number[];
  checksum: string;
}

/** A cursor as it is sent: the position, the trace if there is one, the steps and the checksum. Lists keep it short. */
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

const checksumOf = (scope: unknown[], position: number[]): string =>
  sha256(JSON.stringify([scope, position])).slice(0, 8);

/** Whether a cursor was written for the query and arguments in `scope`. This catches mistakes, and is no secret. */
export const belongsTo = (cursor: Cursor, scope: unknown[]): boolean =>
  cursor.checksum === checksumOf(scope, cursor.position);

export function writeCursor(scope: unknown[], { traceId, steps }: Resolved, position: number[]): string {
  const sent: z.output<typeof cursorSchema> = [
    position,
    traceId === undefined ? [] : [traceId],
    steps.map(({ index, id }) => [index, id]),
    checksumOf(scope, position),
  ];
  return Buffer.from(JSON.stringify(sent)).toString("base64url");
}

export function readCursor(text: string | undefined): Cursor | undefined {
  if (text === undefined) return undefined;
  const parsed = cursorSchema.safeParse(parseJson(Buffer.from(text, "base64url").toString()));
  if (!parsed.success) throw invalidCursor("is not one that this service gave");
  const [position, [traceId], steps, checksum] = parsed.data;
  return { position, traceId, steps: steps.map(([index, id]) => ({ index, id })), checksum };
}
