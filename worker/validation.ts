import * as z from "zod";
import { type ErrorCode, ServiceError } from "./errors.ts";
import { LIMITS } from "./limits.ts";
import { argument, joinWords, phrase } from "./phrase.ts";
import { clip } from "./text.ts";

/** A message can quote its input, so it is cut. This has room for the longest list of valid values, the types of finding. */
const LONGEST_FAULT = 500;

export const isValidId = (id: string): boolean =>
  id.length > 0 &&
  id.length <= 2 * LIMITS.idLength &&
  Array.from(id).length <= LIMITS.idLength &&
  !/[\p{Cc}\p{Cs}]/u.test(id) &&
  ![".", "..", "latest"].includes(id);

export const idSchema = z
  .string()
  .refine(
    isValidId,
    `must be 1 to ${LIMITS.idLength} characters with no control characters, and not ".", ".." or "latest"`,
  );

/** An array that is checked up to its first wrong item. zod would describe every one, at a kilobyte of memory each. */
export function arrayOf<Item extends z.ZodType>(
  item: Item,
  most?: number,
): z.ZodType<z.output<Item>[], z.input<Item>[]> {
  const upToFault = (value: unknown): unknown => {
    if (!Array.isArray(value)) return value;
    const fault = value.findIndex((each, at) => at === most || !item.safeParse(each).success);
    return fault < 0 ? value : value.slice(0, fault + 1);
  };
  return z.preprocess(upToFault, most === undefined ? z.array(item) : z.array(item).max(most)) as never;
}

const wording: z.core.$ZodErrorMap = (issue) => {
  if (issue.code !== "invalid_type") return undefined;
  return issue.input === undefined ? "is required" : `must be of type ${issue.expected}`;
};

/** Parses `value`, or throws an error that names each field at fault. */
export function validate<Schema extends z.ZodType>(
  schema: Schema,
  value: unknown,
  code: ErrorCode = "invalid_argument",
  subject = "The input",
): z.output<Schema> {
  const parsed = schema.safeParse(value, { error: wording });
  if (parsed.success) return parsed.data;
  const faults = parsed.error.issues.slice(0, 3).map(({ path, message }) => {
    const name = clip(z.core.toDotPath(path), 60);
    // Our own messages go on from the name, as in "limit must be…". zod's are sentences of their own.
    const separator = /^[A-Z]/.test(message) ? ": " : " ";
    return phrase`${name ? argument(name) : subject}${separator}${clip(message, LONGEST_FAULT)}`;
  });
  throw new ServiceError(code, phrase`${joinWords(faults, "; ")}.`);
}
