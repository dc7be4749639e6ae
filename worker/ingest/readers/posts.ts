// Packs records, in order, into posts that fit the limits.
import type { RecordList, StepRecord } from "../../../sdk/src/core/wire.ts";
import { asText, omit } from "../../formats/json.ts";
import { LIMITS } from "../../limits.ts";
import { byteLength, sha256 } from "../../text.ts";
import type { Item, Post } from "./types.ts";

/** Leaves room for the names of the lists. */
const ROOM = LIMITS.postBytes - 100;
const TOO_LARGE = "too large for one post";
const RESPONSE = ["response", "response_base64", "response_omitted", "outcome"];

const sizeOf = (record: object): number => byteLength(JSON.stringify(record)) + 1;

function requestHash({ request, request_base64: base64, request_delta, request_omitted }: StepRecord): string | null {
  if (request != null) return sha256(asText(request));
  if (typeof base64 === "string") return sha256(Buffer.from(base64, "base64"));
  return (request_delta ?? request_omitted)?.sha256 ?? null;
}

/** A request and its response can arrive apart, so each has a whole post to itself before it is left out. */
function splitStep(step: StepRecord, leaveOut: (part: string) => void): StepRecord[] {
  const { trace_id, step_id, started_at, seq, ended_at, status, content_type, request_id, outcome, error } = step;
  const stub = { sha256: requestHash(step), reason: TOO_LARGE };
  let first = omit({ ...step }, ...RESPONSE) as unknown as StepRecord;
  if (sizeOf(first) > ROOM) {
    leaveOut("request");
    const size = step.request == null ? step.request_delta?.size : byteLength(asText(step.request));
    const bodies = { request: undefined, request_base64: undefined, request_delta: undefined };
    first = { ...first, ...bodies, request_omitted: { ...stub, size } };
  }
  const ending = { ended_at, status, content_type, request_id, outcome, error };
  const bare = { trace_id, step_id, started_at, seq, ...ending, request_omitted: stub };
  const { response, response_base64, response_omitted } = step;
  const second = { ...bare, response, response_base64, response_omitted };
  if (sizeOf(second) <= ROOM) return [first, second];
  leaveOut("response");
  return [first, { ...bare, response_omitted: { reason: TOO_LARGE } }];
}

function shrink(item: Item, warnings: string[]): Item[] {
  const leaveOut = (part: string): void =>
    void warnings.push(`The ${part} of ${item.origin} is ${TOO_LARGE}, and is recorded as omitted.`);
  if (item.list === "steps") return splitStep(item.record, leaveOut).map((record) => ({ ...item, record }));
  if (item.list !== "tool_calls") return [item];
  leaveOut("tool result");
  const text = asText(item.record.result_as_returned);
  const result_omitted = { size: byteLength(text), sha256: sha256(text), reason: TOO_LARGE };
  return [{ ...item, record: { ...item.record, result_as_returned: undefined, result_omitted } }];
}

/** Adds to `warnings` for each body that fits no post. */
export function toPosts(items: Item[], warnings: string[], postRecords: number = LIMITS.postRecords): Post[] {
  const posts: Post[] = [];
  let used = 0;
  const add = ({ list, record, origin }: Item, size: number): void => {
    let post = posts.at(-1);
    if (!post || used + size > ROOM || post.origins.size === postRecords) {
      posts.push((post = { batch: {}, origins: new Map() }));
      used = 0;
    }
    const records = ((post.batch as Partial<Record<RecordList, object[]>>)[list] ??= []);
    post.origins.set(`${list}[${records.push(record) - 1}]`, origin);
    used += size;
  };
  for (const item of items) {
    const size = sizeOf(item.record);
    if (size <= ROOM) add(item, size);
    else for (const part of shrink(item, warnings)) add(part, sizeOf(part.record));
  }
  return posts;
}
