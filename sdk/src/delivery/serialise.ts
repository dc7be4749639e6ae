import { bodyField, type Bytes, sha256, toBytes } from "../core/bytes.ts";
import { toJson } from "../core/json.ts";
import { type CompactRequest, rebuildRequest, requestField } from "./delta-bases.ts";
import type { Entry, WireFields } from "./entry.ts";
import { MAX_BODY_BYTES, MAX_VALUE_CONTAINERS } from "./limits.ts";

/** Escaping makes a body longer, so one that is under 10 MB can be too large as well. */
export const TOO_LARGE = "as JSON it does not fit in a post of 10 MB";

/** A tool's value, or its JSON text if it may have more objects and arrays than the service parses. */
function flattenIfIntricate(value: unknown): unknown {
  if (typeof value !== "object") return value;
  const json = toJson(value);
  return json.split(/[[{]/, MAX_VALUE_CONTAINERS).length < MAX_VALUE_CONTAINERS ? value : json;
}

/** The entry's record. A body that does not fit in a post is replaced by its size and hash. */
export async function toRecord(entry: Entry, lastStored: CompactRequest | undefined): Promise<WireFields> {
  const { compactRequest, deltaOnHeld, response } = entry;
  const { args_raw, result_as_returned, ...record } = entry.wireFields;
  let room = MAX_BODY_BYTES;
  entry.isTooLargeToPost = false;

  /** `readBody` is called only for a field that is too large, because rebuilding a request takes time. */
  async function addOrOmit(
    name: string,
    field: object,
    readBody: () => string | Bytes | Promise<Bytes>,
  ): Promise<void> {
    const size = toBytes(toJson(field)).length;
    if (size < room) {
      room -= size;
      Object.assign(record, field);
      return;
    }
    entry.isTooLargeToPost = true;
    const bytes = toBytes(await readBody());
    const omitted = { [`${name}_omitted`]: { size: bytes.length, sha256: await sha256(bytes), reason: TOO_LARGE } };
    // The service has no field for omitted arguments, so the note stands in their place.
    Object.assign(record, name === "args" ? { args_raw: omitted } : omitted);
  }

  if (compactRequest) {
    // When the service has lacked two bases in turn, the request goes whole.
    const spareBase = entry.missingBases === 2 ? undefined : lastStored;
    const field = deltaOnHeld ? { request_delta: deltaOnHeld } : await requestField(compactRequest, spareBase);
    await addOrOmit("request", field, () => rebuildRequest(compactRequest));
  }
  if (response) await addOrOmit("response", bodyField("response", response), () => response);
  await addOrOmit("result", { result_as_returned: flattenIfIntricate(result_as_returned) }, () =>
    toJson(result_as_returned),
  );
  await addOrOmit("args", { args_raw: flattenIfIntricate(args_raw) }, () => toJson(args_raw));
  // The service takes an empty error for none. A tool can throw an empty string, and a redaction hook can give one.
  if (record.error === "") record.error = "[empty]";
  return record;
}
