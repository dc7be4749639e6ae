import { bodyField, type Bytes, sha256, toBytes } from "./bytes.ts";
import { toJson } from "./json.ts";
import { type RequestBody, requestField } from "./request-body.ts";
import type { GapRecord, RecordList, StepRecord, TagRecord, ToolCallRecord } from "./wire.ts";

/** A record that waits to be sent. */
export interface Entry {
  list: RecordList;
  record: Partial<StepRecord & ToolCallRecord & TagRecord & Omit<GapRecord, "started_at">>;
  request?: RequestBody;
  response?: string | Bytes;
  /** The memory it holds, apart from its request. */
  weight?: number;
  /** Sent ahead of the record that counts, or about other records: its loss is not a loss of the user's. */
  extra?: boolean;
  /** Why a body was left out, and whether it is on its second try after `missing_base`. */
  omitted?: string;
  resent?: boolean;
  done?: () => void;
}

/** The service takes 10 MiB. */
const MAX_RECORD_BYTES = 10_485_000;

/** The record as JSON. A body that fits no post gives way to its size and hash. */
export async function serialise(entry: Entry): Promise<Bytes> {
  const { request, response, record } = entry;
  const reason = "larger than one upload (10 MB)";
  let asked = request && (await requestField(request));
  let answer = response !== undefined && bodyField("response", response);
  const encode = (): Bytes => toBytes(toJson({ ...record, ...asked, ...answer }));
  let json = encode();
  if (
    json.length > MAX_RECORD_BYTES &&
    toBytes(toJson({ ...record, ...asked })).length > MAX_RECORD_BYTES - 200 &&
    request
  ) {
    asked = { request_omitted: { size: request.size, sha256: await request.sha256, reason } };
    [entry.omitted, json] = [reason, encode()];
  }
  if (json.length > MAX_RECORD_BYTES) {
    const bytes = toBytes(response ?? toJson(record.result_as_returned));
    const omitted = { size: bytes.length, sha256: await sha256(bytes), reason };
    answer = request
      ? { response_omitted: omitted }
      : { result_omitted: omitted, result_as_returned: undefined, args_raw: undefined };
    [entry.omitted, json] = [reason, encode()];
  }
  return json;
}
