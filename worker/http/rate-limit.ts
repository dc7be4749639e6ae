import { ServiceError } from "../errors.ts";

/** The period of every limit in wrangler.toml. */
export const RATE_PERIOD_SECONDS = 60;

export async function limitRate(limiter: RateLimit | undefined, key: string): Promise<void> {
  if (!limiter) return;
  const { success } = await limiter.limit({ key });
  if (success) return;
  throw new ServiceError("rate_limited", `Too many requests. Wait ${RATE_PERIOD_SECONDS} seconds, then try again.`);
}

export const addressOf = (request: Request): string => request.headers.get("cf-connecting-ip") ?? "unknown";
