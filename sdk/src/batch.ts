import { bodyField, type Bytes, sha256, toBytes } from "./core/bytes.ts";
import { toJson } from "./core/json.ts";
import type { Redactor } from "./redact.ts";
import { bytesOf, type RequestBody, requestField } from "./request-body.ts";
import type { GapRecord, RecordList, StepRecord, TagRecord, ToolCallRecord } from "./core/wire.ts";
import { MAX_BODY_BYTES } from "./limits.ts";

/** A record that waits to be sent. */
export interface Entry extends RequestBody {
  list: RecordList;
  record: Partial<StepRecord & ToolCallRecord & TagRecord & Omit<GapRecord, "started_at">>;
  response?: string | Bytes;
  /** Sent ahead of the record that counts, or about other records: its loss is not a loss of the user's. */
  extra?: boolean;
  /** Why a body was left out, and whether it is on its second try after `missing_base`. */
  omitted?: string;
  resent?: boolean;
  done?: () => void;
}

const PARTS = ["request", "response", "args_raw", "result_as_returned", "texts", "metadata", "error"] as const;

/** Redacts an entry. What cannot be redacted is withheld. */
export function scrub(entry: Entry, redact: Redactor): void {
  const record: Record<string, unknown> = entry.record;
  for (const part of PARTS) {
    const isBody = part in entry;
    const owner = (isBody ? entry : record) as Record<string, unknown>;
    if (!owner[part]) continue;
    try {
      const now = redact(isBody ? (owner[part] as Bytes) : toJson([owner[part]]), part);
      if (now === undefined) continue;
      owner[part] = isBody ? now : (JSON.parse(now) as unknown[])[0];
    } catch {
      // What was thrown can quote the secret.
      owner[part] = undefined;
      record[`${part.split("_")[0]}_omitted`] = { reason: (entry.omitted = "it could not be redacted") };
    }
    record.fidelity = "redacted";
  }
}

/** The record as JSON. A body that fits no post gives way to its size and hash. */
export async function serialise(entry: Entry): Promise<string> {
  const { response, record } = entry;
  const { args_raw, result_as_returned, ...rest } = record;
  async function fit(name: string, field: object, bytes?: string | Bytes): Promise<object> {
    if (toBytes(toJson(field)).length < MAX_BODY_BYTES) return field;
    bytes = toBytes(bytes ?? (await bytesOf(entry)));
    return {
      [`${name}_omitted`]: {
        size: bytes.length,
        sha256: await sha256(bytes),
        reason: (entry.omitted = "it is over 10 MB"),
      },
    };
  }
  return toJson({
    ...rest,
    ...(entry.sha256 && (await fit("request", await requestField(entry)))),
    ...(response && (await fit("response", bodyField("response", response), response))),
    ...(await fit("result", { args_raw, result_as_returned }, toJson(result_as_returned))),
  });
}
