// A snapshot that a call gives inline, or names by a stored trace's id.
import * as z from "zod";
import { InvalidSnapshot } from "../../../sdk/src/core/snapshot/types.ts";
import { ServiceError } from "../../errors.ts";
import { BigInteger, withRoundedIntegers } from "../../formats/big-integers.ts";
import { argument, phrase } from "../../phrase.ts";
import type { Locator } from "../support/locate.ts";
import type { QueryContext } from "../support/query-context.ts";
import { snapshotOf, type StoredSnapshot } from "./stored-snapshot.ts";

/** Advertised as an object, because some model APIs refuse unions. It may be an array, JSON text or a trace's id too. */
export const inline = z.unknown().meta({ type: "object" });

export interface Source {
  value: unknown;
  /** Set if it is a stored trace's. */
  stored?: StoredSnapshot;
}

/** Runs the snapshot library, whose complaints are the caller's to fix. */
export function withSnapshots<Result>(work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    throw error instanceof InvalidSnapshot ? new ServiceError("invalid_argument", error.message) : error;
  }
}

/** A pair of arguments, such as `baseline` and `baseline_id`, of which a call gives one. */
interface SourceArguments {
  /** The name of the inline argument. The other's is this with `_id`, unless `idName` says otherwise. */
  name: string;
  idName?: string;
  inline?: unknown;
  id: string | undefined;
}

function parseInline(text: string, name: string): unknown {
  try {
    return JSON.parse(text.trim());
  } catch (error) {
    // Only the position is passed on, because the parser's own message quotes the text.
    const position = /at position (\d+)/.exec(String(error))?.[1];
    const where = position ? ` (at character ${position})` : "";
    throw new ServiceError("invalid_json", phrase`${argument(name)} is not valid JSON${where}.`);
  }
}

export async function readSource(
  context: QueryContext,
  locate: Locator,
  { name, idName = `${name}_id`, inline: value, id }: SourceArguments,
): Promise<Source> {
  if ((value === undefined) === (id === undefined))
    throw new ServiceError("invalid_argument", phrase`Give one of ${argument(name)} and ${argument(idName)}.`);
  if (id !== undefined) return snapshotOf(context, await locate.trace(id));
  if (typeof value !== "string" && typeof value !== "number" && !(value instanceof BigInteger))
    return { value: withRoundedIntegers(value) };
  // Text in place of a snapshot is either its JSON or a trace's id.
  const text = String(value);
  if (/^\s*[[{]/.test(text)) return { value: parseInline(text, name) };
  return snapshotOf(context, await locate.trace(text));
}
