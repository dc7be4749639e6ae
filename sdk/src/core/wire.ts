/** The body of `POST /v1/steps`. The service's schemas are type-checked against these types. */
export interface Batch {
  schema_version?: string | null;
  steps?: StepRecord[] | null;
  tool_calls?: ToolCallRecord[] | null;
  tags?: TagRecord[] | null;
  gaps?: GapRecord[] | null;
  feedback?: FeedbackRecord[] | null;
}

export type RecordList = Exclude<keyof Batch, "schema_version">;

export interface BatchReply {
  accepted: number;
  rejected: Rejection[];
  /** Names the fields that were ignored. Absent if there are none. */
  warnings?: string[];
}

export interface Rejection {
  /** The record, such as `steps[3]`. */
  path: string;
  code: string;
  message: string;
}

/** How close the stored bytes are to what the provider received. */
export type Fidelity = "wire" | "reserialized" | "redacted" | "imported";

/** How a response ended: read to its end, stopped by the caller, or broken off by the network. */
export type Outcome = "complete" | "aborted" | "failed";

/** ISO 8601, or seconds or milliseconds since 1970. */
type Time = string | number;

/** Stands in for a body that could not be sent. */
export interface Omitted {
  size?: number | null;
  sha256?: string | null;
  reason: string;
}

/** Text to insert, or `[offset, length]` in bytes to copy from the base. */
export type DeltaOp = string | [number, number];

export interface RequestDelta {
  /** The SHA-256 of a request of the same trace that is stored or earlier in the batch, or the `base` of a ChunksReply. */
  base: string;
  /** The SHA-256 and the length in bytes of the request that `ops` build. */
  sha256: string;
  size: number;
  ops: DeltaOp[];
}

/** The body of `POST /v1/chunks`: the ids of a request's chunks, in order. */
export interface ChunksQuestion {
  trace_id: string;
  chunks: string[];
}

export interface ChunksReply {
  /** The runs of chunks that the trace holds, in order, each as `[first, count]` in the question's list. */
  held: [number, number][];
  /** Names those chunks, joined together, as the base of a delta. Absent if none is held. */
  base?: string;
}

/** One HTTP attempt at a model. It has exactly one of the `request` fields, and at most one of the `response` fields. */
export interface StepRecord {
  trace_id: string;
  step_id?: string | null;
  seq?: number | null;
  started_at?: Time | null;
  ended_at?: Time | null;
  agent_name?: string | null;
  agent_version?: string | null;
  parent_agent?: string | null;
  mark?: string | null;
  metadata?: Record<string, unknown> | null;
  fidelity?: Fidelity | null;
  url?: string | null;
  request?: string | object | null;
  request_base64?: string | null;
  request_delta?: RequestDelta | null;
  request_omitted?: Omitted | null;
  /** Why the bodies are only part of the call. The step is then readable, and is compared with no other. */
  partial?: string | null;
  /** This agent's calls are one conversation, so a request that starts empty has lost its history. */
  keeps_history?: boolean | null;
  status?: number | null;
  content_type?: string | null;
  request_id?: string | null;
  response?: string | object | null;
  response_base64?: string | null;
  response_omitted?: Omitted | null;
  outcome?: Outcome | null;
  error?: unknown;
}

/** One run of a tool, with what it really returned. */
export interface ToolCallRecord {
  trace_id: string;
  tool_name: string;
  id?: string | null;
  tool_call_id?: string | null;
  seq?: number | null;
  started_at?: Time | null;
  ended_at?: Time | null;
  agent_name?: string | null;
  args_raw?: unknown;
  result_as_returned?: unknown;
  result_omitted?: Omitted | null;
  fidelity?: Fidelity | null;
  error?: unknown;
}

/** Content that must stay in the context, for the whole trace. */
export interface TagRecord {
  trace_id: string;
  label: string;
  texts: string[];
}

/** Records that the sender knows it could not deliver. */
export interface GapRecord {
  trace_id: string;
  id?: string | null;
  started_at: Time;
  ended_at?: Time | null;
  count?: number | null;
  reason?: string | null;
}

/** A person's verdict on a trace, or on one of its steps. It has a score, a comment, or both. */
export interface FeedbackRecord {
  trace_id: string;
  id?: string | null;
  step_id?: string | null;
  /** From -1 to 1. */
  score?: number | null;
  comment?: string | null;
  /** When it was given. */
  started_at?: Time | null;
  seq?: number | null;
  fidelity?: Fidelity | null;
}
