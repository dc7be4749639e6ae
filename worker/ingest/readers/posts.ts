// Packs records, in order, into posts that fit the limits.
import type { RecordList, StepRecord } from "../../../sdk/src/core/wire.ts";
import { asText, omit } from "../../formats/json.ts";
import { LIMITS } from "../../limits.ts";
import { byteLength, sha256 } from "../../text.ts";
import type { Item, Post } from "./types.ts";

/** For the records of one post. It leaves room for the names of the lists. */
const MAX_RECORD_BYTES = LIMITS.postBytes - 100;
const TOO_LARGE = "too large for one post";
const RESPONSE_FIELDS = ["response", "response_base64", "response_omitted", "outcome"];

/** With the comma that follows it in a list. */
const sizeOf = (record: object): number => byteLength(JSON.stringify(record)) + 1;

function requestHash({ request, request_base64: base64, request_delta, request_omitted }: StepRecord): string | null {
  if (request != null) return sha256(asText(request));
  if (typeof base64 === "string") return sha256(Buffer.from(base64, "base64"));
  return (request_delta ?? request_omitted)?.sha256 ?? null;
}

/**
 * Splits a step that is too large for one post into a record with its request and one with its response. A body that
 * still does not fit is left out.
 */
function splitStep(step: StepRecord, warnOmitted: (part: string) => void): StepRecord[] {
  const { trace_id, step_id, started_at, seq, ended_at, status, content_type, request_id, outcome, error } = step;
  const stub = { sha256: requestHash(step), reason: TOO_LARGE };
  let withRequest = omit({ ...step }, ...RESPONSE_FIELDS) as unknown as StepRecord;
  if (sizeOf(withRequest) > MAX_RECORD_BYTES) {
    warnOmitted("request");
    const size = step.request == null ? step.request_delta?.size : byteLength(asText(step.request));
    const bodies = { request: undefined, request_base64: undefined, request_delta: undefined };
    withRequest = { ...withRequest, ...bodies, request_omitted: { ...stub, size } };
  }
  const ending = { ended_at, status, content_type, request_id, outcome, error };
  const withoutBodies = { trace_id, step_id, started_at, seq, ...ending, request_omitted: stub };
  const { response, response_base64, response_omitted } = step;
  const withResponse = { ...withoutBodies, response, response_base64, response_omitted };
  if (sizeOf(withResponse) <= MAX_RECORD_BYTES) return [withRequest, withResponse];
  warnOmitted("response");
  return [withRequest, { ...withoutBodies, response_omitted: { reason: TOO_LARGE } }];
}

function shrink(item: Item, warnings: string[]): Item[] {
  const warnOmitted = (part: string): void => {
    warnings.push(`The ${part} of ${item.origin} is ${TOO_LARGE}, and is recorded as omitted.`);
  };
  if (item.list === "steps") return splitStep(item.record, warnOmitted).map((record) => ({ ...item, record }));
  if (item.list !== "tool_calls") return [item];
  warnOmitted("tool result");
  const text = asText(item.record.result_as_returned);
  const result_omitted = { size: byteLength(text), sha256: sha256(text), reason: TOO_LARGE };
  return [{ ...item, record: { ...item.record, result_as_returned: undefined, result_omitted } }];
}

/** Adds to `warnings` for each body that fits no post. */
export function toPosts(items: Item[], warnings: string[], postRecords: number = LIMITS.postRecords): Post[] {
  const posts: Post[] = [];
  let postBytes = 0;
  const add = ({ list, record, origin }: Item, size: number): void => {
    let post = posts.at(-1);
    if (!post || postBytes + size > MAX_RECORD_BYTES || post.origins.size === postRecords) {
      post = { batch: {}, origins: new Map() };
      posts.push(post);
      postBytes = 0;
    }
    const batch = post.batch as Partial<Record<RecordList, object[]>>;
    batch[list] ??= [];
    post.origins.set(`${list}[${batch[list].length}]`, origin);
    batch[list].push(record);
    postBytes += size;
  };
  for (const item of items) {
    const size = sizeOf(item.record);
    if (size <= MAX_RECORD_BYTES) add(item, size);
    else for (const part of shrink(item, warnings)) add(part, sizeOf(part.record));
  }
  return posts;
}
