import { ServiceError } from "./errors.ts";
import { LIMITS } from "./limits.ts";

/** The bindings in wrangler.toml, and the settings that docs/configuration.md describes. */
export interface Env {
  DB: D1Database;
  CONTENT: R2Bucket;
  OAUTH_KV: KVNamespace;
  /** Without it, the cron trigger does the analysis that no query asks for. */
  ANALYSIS_QUEUE?: Queue;
  /** Local development has no rate limits. */
  SIGN_IN_RATE?: RateLimit;
  REGISTER_RATE?: RateLimit;
  INGEST_RATE?: RateLimit;
  READ_RATE?: RateLimit;
  CTXTRAIL_ADMIN_KEY?: string;
  CTXTRAIL_MAX_RESULT_BYTES?: string | number;
  CTXTRAIL_ALLOWED_ORIGINS?: string;
  CTXTRAIL_OIDC_ISSUER?: string;
  CTXTRAIL_OIDC_CLIENT_ID?: string;
  CTXTRAIL_OIDC_CLIENT_SECRET?: string;
  CTXTRAIL_OIDC_TRUST_EMAIL?: string | boolean;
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

/** The Worker's D1 bindings, by name. */
export const databasesOf = (env: Env): Map<string, D1Database> =>
  new Map(
    Object.entries(env).filter(
      (entry): entry is [string, D1Database] => Object(entry[1]).constructor === env.DB.constructor,
    ),
  );

/** The binding of a database that projects are spread over. `index` counts from 0. */
export const sharedBinding = (index: number): string => (index === 0 ? "DB" : `SHARED_DB_${index + 1}`);

export const isLoopback = ({ hostname }: URL): boolean => ["localhost", "127.0.0.1", "[::1]"].includes(hostname);
