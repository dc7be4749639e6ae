import type { Bytes } from "../core/bytes.ts";
import { toJson } from "../core/json.ts";
import type { Where } from "../types.ts";
import type { Entry } from "./entry.ts";
import type { Redactor } from "./redactor.ts";

const PARTS: Where[] = [
  "request",
  "response",
  "args_raw",
  "result_as_returned",
  "texts",
  "metadata",
  "error",
  "comment",
];

export const NOT_REDACTED = "it could not be redacted";

/** Redacts an entry in place. A part that cannot be redacted is withheld. */
export function redactEntry(entry: Entry, redact: Redactor): void {
  const fields: Record<string, unknown> = entry.wireFields;
  for (const part of PARTS) {
    // A step's two bodies are text or bytes on the entry itself. The other parts are JSON values among its fields.
    const isBody = part in entry;
    const owner = (isBody ? entry : fields) as Record<string, unknown>;
    if (!owner[part]) continue;
    try {
      // A value is put in an array, so that the redactor reads even a lone string as JSON.
      const redacted = redact(isBody ? (owner[part] as string | Bytes) : toJson([owner[part]]), part);
      if (redacted === undefined) continue;
      owner[part] = isBody ? redacted : (JSON.parse(redacted) as unknown[])[0];
    } catch {
      // What was thrown is not reported, because it can quote the secret.
      entry.isWithheld = true;
      // Without its error a failed call would be stored as a success, and without its arguments as a call that had none.
      owner[part] = part === "error" || part === "args_raw" ? `[${NOT_REDACTED}]` : undefined;
      // These have a field for the reason, named by the part's first word: `result_as_returned` gives `result_omitted`.
      if (isBody || part === "result_as_returned") fields[`${part.split("_")[0]}_omitted`] = { reason: NOT_REDACTED };
    }
    fields.fidelity = "redacted";
  }
}
