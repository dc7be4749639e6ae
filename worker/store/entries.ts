// What a pack holds. An entry is two lengths, a JSON header, and a body of raw bytes.
import type { Fidelity, Omitted, Outcome } from "../../sdk/src/core/wire.ts";
import { parseExactly } from "../formats/big-integers.ts";
import { damaged } from "./compression.ts";

/** A number takes that many bytes from the entry's body. `[offset, length]` copies from the base request. */
export type StoredOp = number | [number, number];

export interface RequestHeader {
  url?: string;
  agent_version?: string;
  parent_agent?: string;
  mark?: string;
  metadata?: Record<string, unknown>;
  fidelity: Fidelity;
  omitted?: Omitted;
  partial?: string;
  keeps_history?: boolean;
  /** Absent when the body is the whole request. */
  ops?: StoredOp[];
}

export interface ResponseHeader {
  ended_at?: number;
  status?: number;
  content_type?: string;
  request_id?: string;
  outcome?: Outcome;
  error?: string;
  omitted?: Omitted;
  /** A request that was sent ahead could not know that its response would be redacted. */
  fidelity?: Fidelity;
  /** False when the call has a status or an error, but no response was posted. */
  has_body: boolean;
}

export interface ToolCallHeader {
  tool_name: string;
  tool_call_id?: string;
  agent_name?: string;
  ended_at?: number;
  args_raw?: unknown;
  result_as_returned?: unknown;
  omitted?: Omitted;
  error?: string;
  fidelity?: Fidelity;
}

export interface TagHeader {
  label: string;
  texts: string[];
}

export interface GapHeader {
  ended_at: number;
  count?: number;
  reason?: string;
}

export interface FeedbackHeader {
  comment?: string;
  fidelity?: Fidelity;
}

export interface Entry<Header> {
  header: Header;
  body: Uint8Array;
}

/** Where an entry is: its pack's number within the trace, and its offset in the uncompressed pack. */
export interface EntryRef {
  pack: number;
  at: number;
}

/** An entry begins with the lengths of its header and its body, in four bytes each. */
const LENGTHS_BYTES = 8;

export function encodeEntry({ header, body }: Entry<unknown>): Uint8Array[] {
  const json = Buffer.from(JSON.stringify(header));
  const lengths = Buffer.alloc(LENGTHS_BYTES);
  lengths.writeUInt32LE(json.length, 0);
  lengths.writeUInt32LE(body.length, 4);
  return [lengths, json, body];
}

export function decodeEntry<Header>(pack: Buffer, at: number): Entry<Header> {
  try {
    const bodyAt = at + LENGTHS_BYTES + pack.readUInt32LE(at);
    const end = bodyAt + pack.readUInt32LE(at + 4);
    if (end > pack.length) throw new RangeError("past the end");
    return {
      header: parseExactly(pack.toString("utf8", at + LENGTHS_BYTES, bodyAt)) as Header,
      body: pack.subarray(bodyAt, end),
    };
  } catch {
    throw damaged("A stored record is not where its row says");
  }
}
