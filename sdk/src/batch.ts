import { bodyField, type Bytes, join, sha256, toBytes } from "./bytes.ts";
import { compact, type RequestBody, requestField } from "./request-body.ts";
import type { GapRecord, Omitted, RecordList, StepRecord, TagRecord, ToolCallRecord } from "./wire.ts";

/** A record that waits to be sent. */
export interface Entry {
  list: RecordList;
  record: StepRecord | ToolCallRecord | TagRecord | GapRecord;
  request?: RequestBody;
  response?: string | Bytes;
  /** The memory it holds, apart from its request. */
  weight: number;
  /** Sent ahead of the record that counts, or about other records: its loss is not a loss of the user's. */
  extra?: boolean;
  /** Whether a body was left out for its size, and whether it is on its second try after `missing_base`. */
  omitted?: boolean;
  resent?: boolean;
  settle?: () => void;
}

export interface PackedBatch {
  json: Bytes;
  /** By the path that the service names in a rejection. */
  entries: Map<string, Entry>;
}

// The service takes 10 MiB and 2,000 records. A batch is closed well before that, unless one record needs the room.
const MAX_RECORD_BYTES = 10 * 2 ** 20 - 100;
const BATCH_BYTES = 4e6;
const BATCH_RECORDS = 500;

const omit = async (size: number, hash: Promise<string>): Promise<Omitted> => ({
  size,
  sha256: await hash,
  reason: "larger than one upload (10 MB)",
});

/** The record as JSON. While that fits no post, its largest body gives way to that body's size and hash. */
async function serialise(entry: Entry, inBatch: Set<RequestBody>): Promise<Bytes> {
  const { request, response } = entry;
  const { result_as_returned: result, ...record } = entry.record as ToolCallRecord;
  const bodies = {
    request: request && (await requestField(request, inBatch)),
    response: response !== undefined && bodyField("response", response),
    result: { result_as_returned: result },
  } as Record<string, object>;
  const encode = (value: unknown): Bytes => toBytes(JSON.stringify(value) ?? "");
  const whole = (): Bytes => encode(Object.assign({}, record, ...Object.values(bodies)));

  let json = whole();
  for (let tries = 0; json.length > MAX_RECORD_BYTES && tries < 2; tries++, json = whole()) {
    const size = (name: string): number => encode(bodies[name]).length;
    const name = Object.keys(bodies).reduce((a, b) => (size(b) > size(a) ? b : a));
    const other = response ? toBytes(response) : encode(result);
    const omitted =
      name === "request" && request ? omit(request.size, request.sha256!) : omit(other.length, sha256(other));
    bodies[name] = { [`${name}_omitted`]: await omitted };
    entry.omitted = true;
  }
  return json;
}

/** Takes one post's worth of entries off the front of `queue`. */
export async function takeBatch(queue: Entry[], recent: RequestBody[]): Promise<PackedBatch> {
  const lists: Partial<Record<RecordList, Bytes[]>> = {};
  const entries = new Map<string, Entry>();
  const inBatch = new Set<RequestBody>();
  for (let size = 0, entry; (entry = queue[0]) && entries.size < BATCH_RECORDS;) {
    if (entry.request) compact(entry.request, recent);
    const json = await serialise(entry, inBatch);
    if (size && size + json.length > BATCH_BYTES) break;
    size += json.length;
    if (entry.request && !entry.omitted) inBatch.add(entry.request);
    entries.set(`${entry.list}[${(lists[entry.list] ??= []).push(json) - 1}]`, queue.shift()!);
  }
  const parts = Object.entries(lists).flatMap(([name, records], at) =>
    records.flatMap((json, index) => [toBytes(index ? "," : `${at ? "]," : "{"}"${name}":[`), json]),
  );
  return { json: join([...parts, toBytes("]}")]), entries };
}
