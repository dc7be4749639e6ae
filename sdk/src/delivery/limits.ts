// The SDK's limits and delays. Bundlers inline constants that are in a module of their own.

export const DEFAULT_TIMEOUT_MS = 10_000;

/** A call that takes longer than this has its request sent ahead, in case the host dies before the response ends. */
export const SLOW_CALL_MS = 1000;

/**
 * How long a tool's record waits for another record to leave with. The next request repeats the tool's result, and in
 * the same gzip stream the repeat costs almost nothing.
 */
export const TOOL_RECORD_DELAY_MS = 1000;

/** How many recent requests a new one is compared with. */
export const MAX_BASES = 3;

/** A delta names two hashes and a size, so it must save more than this to be worth sending. */
export const DELTA_OVERHEAD_BYTES = 200;

/** The service takes posts of 10 MiB. This leaves room for the rest of the record. */
export const MAX_BODY_BYTES = 10_300_000;

/** A response that is longer than this may not fit in one post with its request. */
export const LARGE_RESPONSE_BYTES = 100_000;

export const MAX_QUEUE_BYTES = 32_000_000;

/** A character takes at most three bytes, so a post of this length is within the service's 10 MiB. */
export const MAX_POST_CHARACTERS = 3_000_000;

/** Each record counts as this much longer than it is, which keeps a post within the service's 2,000 records. */
export const RECORD_OVERHEAD_CHARACTERS = 2000;

export const MAX_ATTEMPTS = 4;

/** How many different reasons one `flush` lists. */
export const MAX_LISTED_ERRORS = 10;
