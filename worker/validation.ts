import * as z from "zod";
import { type ErrorCode, ServiceError } from "./errors.ts";
import { LIMITS } from "./limits.ts";
import { clip } from "./text.ts";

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
    const field = clip(z.core.toDotPath(path), 60) || subject;
    return `${field}${/^[A-Z]/.test(message) ? ":" : ""} ${clip(message, 200)}`;
  });
  throw new ServiceError(code, `${faults.join("; ")}.`);
}
