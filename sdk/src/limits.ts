// The SDK's limits and delays. In a module of their own, bundlers inline them.

/** A call that takes longer than this has its request sent ahead, in case the host dies before the response ends. */
export const SLOW_CALL_MS = 1000;
/** A tool's result is in the next request too. Waiting for that lets one gzip stream carry both for the price of one. */
export const LINGER_MS = 1000;
export const MAX_BASES = 3;
/** The service takes 10 MiB, and a step's other body may be small beside this one. */
export const MAX_BODY_BYTES = 10_300_000;
export const MAX_QUEUE_BYTES = 32e6;
// The service takes 10 MiB and 2,000 records. A post is closed well before that, unless one record needs the room.
// A character is at most three bytes.
export const POST_CHARACTERS = 3e6;
export const RECORD_OVERHEAD = 2000;
export const LARGE_RESPONSE = 1e5;
export const ATTEMPTS = 4;
