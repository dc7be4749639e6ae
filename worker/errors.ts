import { apiName, wordFor, type Words } from "./phrase.ts";

export const STATUS = {
  invalid_argument: 400,
  invalid_json: 400,
  invalid_cursor: 400,
  unsupported_version: 400,
  unauthorized: 401,
  forbidden: 403,
  not_found: 404,
  conflict: 409,
  missing_base: 409,
  erased: 410,
  too_large: 413,
  unsupported_encoding: 415,
  invalid_record: 422,
  invalid_delta: 422,
  trace_full: 422,
  rate_limited: 429,
  integrity: 500,
  internal: 500,
  not_configured: 503,
  unavailable: 503,
  storage_full: 507,
} as const;

export type ErrorCode = keyof typeof STATUS;

/** A failure whose message is fit to show: it names the cause and the remedy, and holds no captured text. */
export class ServiceError extends Error {
  readonly code: ErrorCode;
  /** The message, for a surface with names of its own for tools and arguments. */
  readonly words: Words;
  /** For `unavailable`: how long the caller should wait before it tries again. */
  readonly retryAfterSeconds: number;

  constructor(code: ErrorCode, words: Words, options?: ErrorOptions & { retryAfterSeconds?: number }) {
    super(wordFor(words, apiName), options);
    this.code = code;
    this.words = words;
    this.retryAfterSeconds = options?.retryAfterSeconds ?? 1;
  }

  get status(): (typeof STATUS)[ErrorCode] {
    return STATUS[this.code];
  }
}

/** Passes a ServiceError through. Anything else is logged once and replaced by a reference to that log line. */
export function toServiceError(error: unknown): ServiceError {
  if (error instanceof ServiceError) return error;
  // The OAuth library looks client ids and tokens up in KV as they come.
  if (/KV \w+ failed: 414/.test(String(error)))
    return new ServiceError("invalid_argument", "A client id or token is too long to be one of ours. Sign in again.");
  const reference = crypto.randomUUID().slice(0, 8);
  // A message can quote the data that caused it, so only the type and the stack's frames are logged.
  const frames =
    error instanceof Error ? error.stack?.split("\n").filter((line) => /^ {4}at .*:\d+:\d+\)?$/.test(line)) : [];
  console.error({ reference, error: error instanceof Error ? error.name : typeof error, frames });
  return new ServiceError("internal", `The service failed unexpectedly. Its log has the details under ${reference}.`);
}
