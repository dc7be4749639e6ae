// Turns valid records into what the store keeps, as far as that needs nothing already stored.
import type { Piece } from "../../sdk/src/core/delta.ts";
import { publicUrl } from "../../sdk/src/core/model-call.ts";
import { CLOCK_SKEW_MS } from "../analysis/tools/tool-join.ts";
import { ServiceError } from "../errors.ts";
import { asText, canonicalJson, nestsTooDeep } from "../formats/json.ts";
import { LIMITS } from "../limits.ts";
import { AFTER_LAST_STEP, NO_STEP } from "../store/analysis.ts";
import type {
  Entry,
  FeedbackHeader,
  GapHeader,
  RequestHeader,
  ResponseHeader,
  TagHeader,
  ToolCallHeader,
} from "../store/entries.ts";
import type { EventKind } from "../store/events.ts";
import { formatNumber } from "../numbers.ts";
import { sha256 } from "../text.ts";
import { cleanName, type Feedback, type Gap, type Step, type Tag, type ToolCall } from "./records.ts";

export interface WholeRequest {
  form: "whole";
  sha256: string;
  size: number;
  bytes: Uint8Array;
}

export type IncomingRequest =
  | WholeRequest
  | { form: "delta"; sha256: string; size: number; base: string; pieces: Piece[] }
  | { form: "omitted"; sha256: string | null; size: number | null };

interface RecordPosition {
  traceId: string;
  id: string;
  /** Undefined where the order of arrival has to stand in for them. */
  startedAt: number | undefined;
  seq: number | undefined;
}

export interface IncomingStep extends RecordPosition {
  kind: "step";
  agent: string | undefined;
  header: RequestHeader;
  request: IncomingRequest;
  response: Entry<ResponseHeader> | undefined;
  /** False while a later post may still bring the response. */
  complete: boolean;
}

export interface IncomingEvent extends RecordPosition {
  kind: EventKind;
  name?: string;
  callId?: string;
  /** A hash of a tool call's arguments. */
  args?: string;
  failed?: boolean;
  /** Of feedback. */
  stepId?: string;
  score?: number;
  header: ToolCallHeader | TagHeader | GapHeader | FeedbackHeader;
  /** The time of the earliest step that it can bear on. For an event without a time, analysis works that out itself. */
  affectsFrom: number;
}

export type IncomingRecord = IncomingStep | IncomingEvent;

const NO_BYTES = new Uint8Array();

/** Deeper values would overflow the stack when they are written as JSON again. */
const MAX_DEPTH = 1000;

function checkDepth<Value>(field: string, value: Value): Value {
  if (!nestsTooDeep(value, MAX_DEPTH)) return value;
  throw new ServiceError("invalid_record", `${field} nests deeper than ${MAX_DEPTH} levels. Send it as a string.`);
}

function positionOf(
  record: { trace_id: string; seq?: number; started_at?: number },
  id: string | undefined,
): RecordPosition {
  // With an id and a time, a record's place must not depend on when it arrives.
  const hasIdAndTime = id !== undefined && record.started_at !== undefined;
  return {
    traceId: record.trace_id,
    id: id ?? crypto.randomUUID(),
    startedAt: record.started_at,
    seq: record.seq ?? (hasIdAndTime ? 0 : undefined),
  };
}

function bodyBytes(step: Step, field: "request" | "response"): Uint8Array | undefined {
  const body = step[field];
  const base64 = step[`${field}_base64`];
  if (base64 !== undefined) return Buffer.from(base64, "base64");
  return body === undefined ? undefined : Buffer.from(asText(checkDepth(field, body)));
}

function readRequest(step: Step): { request: IncomingRequest; omitted?: RequestHeader["omitted"] } {
  const bytes = bodyBytes(step, "request");
  if (bytes) return { request: { form: "whole", sha256: sha256(bytes), size: bytes.length, bytes } };
  const delta = step.request_delta;
  if (!delta) {
    const omitted = step.request_omitted;
    return { request: { form: "omitted", sha256: omitted?.sha256 ?? null, size: omitted?.size ?? null }, omitted };
  }

  const pieces = delta.ops.map((op): Piece => (typeof op === "string" ? Buffer.from(op) : op));
  const size = pieces.reduce((sum, piece) => sum + (Array.isArray(piece) ? piece[1] : piece.length), 0);
  if (size !== delta.size) {
    throw new ServiceError(
      "invalid_delta",
      `request_delta.ops build ${formatNumber(size)} bytes, but its size is ${formatNumber(delta.size)}. Send the whole request.`,
    );
  }
  if (size <= LIMITS.requestBytes)
    return { request: { form: "delta", sha256: delta.sha256, size, base: delta.base, pieces } };
  return {
    request: { form: "omitted", sha256: delta.sha256, size },
    omitted: { sha256: delta.sha256, size, reason: "larger than 32 MB" },
  };
}

/** Keeps credentials out of the store when a sender other than the SDK leaves them in. */
function withoutCredentials(url: string | undefined): string | undefined {
  const parsed = url === undefined ? null : URL.parse(url);
  return parsed?.protocol.startsWith("http") ? publicUrl(parsed) : url?.split("?")[0];
}

export function incomingStep(step: Step): IncomingStep {
  const { request, omitted } = readRequest(step);
  const body = bodyBytes(step, "response");
  const { ended_at, status, content_type, request_id, outcome, error, response_omitted } = step;
  const ending = { ended_at, status, content_type, request_id, outcome, error, omitted: response_omitted };
  const ended = body !== undefined || Object.values(ending).some((value) => value !== undefined);
  const { agent_version, parent_agent, mark } = step;
  return {
    ...positionOf(step, step.step_id),
    kind: "step",
    agent: step.agent_name,
    header: {
      url: withoutCredentials(step.url),
      agent_version,
      parent_agent,
      mark,
      metadata: checkDepth("metadata", step.metadata),
      fidelity: step.fidelity ?? (typeof step.request === "object" ? "reserialized" : "wire"),
      omitted,
      partial: step.partial,
      keeps_history: step.keeps_history || undefined,
    },
    request,
    response: ended
      ? { header: { ...ending, has_body: body !== undefined, fidelity: step.fidelity }, body: body ?? NO_BYTES }
      : undefined,
    complete: body !== undefined || response_omitted !== undefined || outcome !== undefined,
  };
}

export function incomingToolCall(call: ToolCall): IncomingEvent {
  const { tool_name, tool_call_id, agent_name, ended_at, error } = call;
  const args = checkDepth("args_raw", call.args_raw);
  return {
    ...positionOf(call, call.id),
    kind: "tool_call",
    name: cleanName(tool_name),
    callId: tool_call_id ? cleanName(tool_call_id) : undefined,
    args: sha256(canonicalJson(args)).slice(0, 12),
    failed: error !== undefined,
    header: {
      tool_name,
      tool_call_id,
      agent_name,
      ended_at,
      error,
      args_raw: args,
      result_as_returned: checkDepth("result_as_returned", call.result_as_returned),
      omitted: call.result_omitted,
      fidelity: call.fidelity,
    },
    affectsFrom: call.started_at === undefined ? AFTER_LAST_STEP : call.started_at - CLOCK_SKEW_MS,
  };
}

export function incomingTag({ trace_id, label, texts }: Tag): IncomingEvent {
  // Named by its content: every invocation of a serverless agent posts the same tags again.
  const id = sha256(JSON.stringify([label, texts])).slice(0, 32);
  return {
    traceId: trace_id,
    id,
    startedAt: undefined,
    seq: 0,
    kind: "tag",
    header: { label, texts },
    affectsFrom: AFTER_LAST_STEP,
  };
}

export function incomingGap(gap: Gap): IncomingEvent {
  const header = { ended_at: Math.max(gap.ended_at ?? 0, gap.started_at), count: gap.count, reason: gap.reason };
  return { ...positionOf(gap, gap.id), kind: "gap", header, affectsFrom: gap.started_at };
}

export function incomingFeedback(feedback: Feedback): IncomingEvent {
  const { step_id: stepId, score, comment, fidelity } = feedback;
  const position = positionOf(feedback, feedback.id);
  const startedAt = position.startedAt ?? Date.now();
  return {
    ...position,
    startedAt,
    kind: "feedback",
    stepId,
    score,
    header: { comment, fidelity },
    affectsFrom: NO_STEP,
  };
}
