// What a failure of D1 or R2 means for the caller. They give no codes, so their messages are all that there is to go by.
import { ServiceError } from "../errors.ts";

/** Another request wrote the same row first. Reading again shows what it wrote. */
export class WriteRace extends Error {}

/** D1 refuses the statement or its values, or cannot read its own file. The same call would fail the same way again. */
const LASTING = /SQLITE_(ERROR|TOOBIG|CONSTRAINT|MISMATCH|RANGE|AUTH|CORRUPT|NOTADB)|D1_TYPE_ERROR|D1_COLUMN_NOTFOUND/;

/** D1 has more work than it can do. That passes, but callers who come straight back keep it going. */
const OVERLOADED = /is overloaded|exceeded timeout|exceeded its (memory|CPU time) limit/;
const OVERLOAD_WAIT_SECONDS = 5;

export function storageError(service: "D1" | "R2", cause: unknown): Error {
  const message = String(cause);
  if (/(UNIQUE|CHECK) constraint failed/.test(message)) return new WriteRace(message);
  if (/no such (table|column)|has no column named/.test(message)) {
    return new ServiceError("not_configured", "The database lacks this version's tables. Apply the D1 migrations.");
  }
  if (/Exceeded maximum DB size|database or disk is full|maximum account storage/.test(message)) {
    return new ServiceError("storage_full", "The D1 database is full. Erase traces, or set a retention period.");
  }

  // Storage errors name statements and objects, never the values bound to them.
  const logged = { service, error: message.slice(0, 300) };
  if (LASTING.test(message)) {
    const reference = crypto.randomUUID().slice(0, 8);
    console.error({ reference, ...logged });
    return new ServiceError(
      "internal",
      `${service} refused a query, and trying again will not help. The service's log has the reason under ${reference}.`,
    );
  }
  console.warn(logged);
  if (OVERLOADED.test(message)) {
    return new ServiceError("unavailable", `${service} is overloaded. Try again in ${OVERLOAD_WAIT_SECONDS} seconds.`, {
      cause,
      retryAfterSeconds: OVERLOAD_WAIT_SECONDS,
    });
  }
  // A failure that we do not know is taken to pass: a needless retry costs less than a post that its sender gives up.
  return new ServiceError("unavailable", `${service} failed for the moment. Try again.`, { cause });
}
