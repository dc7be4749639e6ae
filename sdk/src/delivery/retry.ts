// When a post is tried again. Every record has an id, so the service stores a repeated one once.
import { describeError } from "../core/json.ts";
import type { Rejection } from "../core/wire.ts";
import { MAX_ATTEMPTS } from "./limits.ts";
import { waitAtMost } from "./wait.ts";

/** What came of a post. It has either `rejected` or `failureReason`. */
export interface PostResult {
  /** The service read the post, and stored every record but these. */
  rejected?: Rejection[];
  /** Why the service stored nothing. */
  failureReason?: string;
  /** The least time to wait before another attempt. It is Infinity if another attempt cannot help. */
  retryAfterMs?: number;
}

/** How long a refusal asks us to wait. Only a server's error or a rate limit can pass. */
export function retryAfterMs({ status, headers }: Response): number {
  if (status < 500 && status !== 429) return Infinity;
  // The header holds either a number of seconds or a date.
  const header = headers.get("retry-after") ?? "";
  return Number(header) * 1000 || Date.parse(header) - Date.now() || 0;
}

/** Calls `attempt` until the service reads the post, or the attempts or the time run out. Never rejects. */
export async function withRetries(
  timeoutMs: number,
  attempt: (signal: AbortSignal) => Promise<PostResult>,
): Promise<PostResult> {
  const deadline = Date.now() + timeoutMs;
  const controller = new AbortController();

  for (let attempts = 1; ; attempts++) {
    const result = await waitAtMost(deadline - Date.now(), attempt(controller.signal)).catch((error): PostResult => ({
      failureReason: `the upload failed: ${describeError(error)}`,
    }));
    if (!result) {
      controller.abort();
      return { failureReason: "the upload timed out" };
    }
    // The first wait is 200 to 400 ms, and each is twice the last. Chance keeps many agents from retrying in step.
    const backoffMs = 100 * 2 ** (attempts + Math.random());
    const waitMs = Math.max(backoffMs, result.retryAfterMs ?? 0);
    if (result.rejected || attempts === MAX_ATTEMPTS || Date.now() + waitMs >= deadline) return result;
    await waitAtMost(waitMs);
  }
}
