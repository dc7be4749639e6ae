import { ServiceError } from "./errors.ts";
import { LIMITS } from "./limits.ts";

/** The bindings in wrangler.toml, and the settings that docs/configuration.md describes. */
export interface Env {
  DB: D1Database;
  CONTENT: R2Bucket;
  CTXTRAIL_ADMIN_KEY?: string;
  CTXTRAIL_MAX_RESULT_BYTES?: string | number;
  CTXTRAIL_ALLOWED_ORIGINS?: string;
}

export function resultCap({ CTXTRAIL_MAX_RESULT_BYTES: setting }: Env): number {
  const cap = setting === undefined || setting === "" ? LIMITS.resultBytes : Number(setting);
  if (Number.isInteger(cap) && cap >= LIMITS.smallestResultBytes && cap <= LIMITS.largestResultBytes) return cap;
  throw new ServiceError(
    "not_configured",
    `CTXTRAIL_MAX_RESULT_BYTES must be a whole number from ${LIMITS.smallestResultBytes} to ${LIMITS.largestResultBytes}.`,
  );
}

/** A setting that lists values, separated by commas or white space. */
export const listSetting = (setting: string | undefined): string[] => setting?.toLowerCase().match(/[^\s,]+/g) ?? [];
