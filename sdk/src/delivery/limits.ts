// The SDK's limits and delays. Bundlers inline constants that are in a module of their own.

export const DEFAULT_TIMEOUT_MS = 10_000;

/** After this long a stream is read without waiting for its caller, who may never read it. */
export const UNREAD_STREAM_MS = 1000;

/**
 * A call that takes twice as long as any before it has its request sent ahead, in case the host dies before the response
 * ends. That costs a post, so it must be rare for a model that is always slow. These are the bounds of the wait.
 */
export const MIN_SEND_AHEAD_MS = 3000;
export const MAX_SEND_AHEAD_MS = 15_000;

/**
 * A tool's record or a tag is a rider: it waits for a step to leave with. That saves a post, and the step's request repeats
 * the tool's result, which in the same gzip stream costs almost nothing. It waits this long for another call to begin.
 */
export const RIDER_WAIT_MS = 1000;

/** The longest that a rider waits while calls are in progress. A model call has been sent ahead by then. */
export const MAX_RIDER_WAIT_MS = 20_000;

/** How many recent requests a new one is compared with. */
export const MAX_BASES = 3;

/** Asking which chunks the service holds takes a round trip, which a smaller request is not worth. */
export const MIN_BYTES_TO_ASK = 4096;

/** A trace object asks about this many requests at most. After those, it has bases of its own. */
export const MAX_QUESTIONS = 3;

/** A delta names two hashes and a size, so it must save more than this to be worth sending. */
export const DELTA_OVERHEAD_BYTES = 200;

/** What the bodies of one record may take as JSON. The service takes posts of 10 MiB, which leaves room for the rest. */
export const MAX_BODY_BYTES = 10_300_000;

/** The service takes 600,000 objects and arrays in a post, and a tool's record has two values that can hold many. */
export const MAX_VALUE_CONTAINERS = 290_000;

/** A response that is longer than this may not fit in one post with its request. */
export const LARGE_RESPONSE_BYTES = 100_000;

/** What one trace object may have waiting. */
export const MAX_QUEUE_BYTES = 32_000_000;

/** What all the trace objects of a process may have waiting. */
export const MAX_PROCESS_BYTES = 64_000_000;

/** How many trace objects of a process may wait for the service at once. Each costs some memory even if it has only a gap. */
export const MAX_WAITING_TRACES = 10_000;

/**
 * An object or an array takes at least two characters, and a character at most three bytes. So a post of this length
 * is within both the service's 600,000 objects and arrays and its 10 MiB.
 */
export const MAX_POST_CHARACTERS = 1_200_000;

/** Each record counts as this much longer than it is, which keeps a post within the service's 2,000 records. */
export const RECORD_OVERHEAD_CHARACTERS = 600;

/** A record is given up when it has waited this long and fails again, since the record itself may be the cause. */
export const MAX_KEEP_MS = 3_600_000;

/** The longest pause between two tries in the background, before chance stretches it by up to as much again. */
export const MAX_PAUSE_MS = 30_000;

/** How many different reasons one `flush` lists. */
export const MAX_LISTED_ERRORS = 10;
