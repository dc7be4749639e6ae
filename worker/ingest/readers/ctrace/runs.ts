// ctxdiff's .ctrace, schema versions 1 and 2. Each run becomes a trace, and each call a step.
import * as z from "zod";
import { findPieces, weigh } from "../../../../sdk/src/core/delta.ts";
import type { StepRecord } from "../../../../sdk/src/core/wire.ts";
import { ServiceError } from "../../../errors.ts";
import { count, type JsonObject, object, parseJson, string } from "../../../formats/json.ts";
import { plural } from "../../../numbers.ts";
import { quote, sha256 } from "../../../text.ts";
import { isoTime, readTime } from "../../../time.ts";
import { validate } from "../../../validation.ts";
import type { Reading, Select } from "../types.ts";
import { type CtraceBlock, hasHiddenCalls, requestOf, textOf } from "./request.ts";

const NEWEST_VERSION = 2;
const HIDDEN_CALLS_REASON = "redaction replaced parts that may be tool calls";

const text = z.string().nullish();
const json = text.transform((value) => object(parseJson(value ?? "")));

const runSchema = z.object({
  id: z.string(),
  project: text,
  started_at: z.string().transform((value, context) => readTime(value, context)),
});
/** Version 1 has no agent or step. */
const callSchema = z.object({
  id: z.string(),
  seq: z.int().nonnegative(),
  params: json,
  usage: json,
  latency_ms: z.number().min(0).max(1e10).nullish(),
  error: text,
  agent: text,
  step: text,
});
const blockSchema = z.object({
  role: z.string(),
  kind: z.string(),
  text: z.string(),
  token_count: z.number().nullish(),
});

/** A block as one call holds it, with the label that the user tagged it with. */
type CallBlock = CtraceBlock & { tag: string | undefined };

/** Blocks are read once, and shared by the calls that hold them. */
function blockReader(select: Select): (callId: string) => CallBlock[] {
  const known = new Map<string, CtraceBlock>();
  const read = (hash: string): CtraceBlock => {
    const [row] = select("SELECT * FROM block WHERE content_hash = ?", hash);
    if (!row)
      throw new ServiceError("invalid_argument", `A call names the block ${quote(hash)}, which the file lacks.`);
    const { token_count: tokens, ...block } = validate(
      blockSchema,
      row,
      "invalid_argument",
      `The block ${quote(hash)}`,
    );
    const isAltered = sha256([block.role, block.kind, block.text].join("\0")) !== hash;
    const parsed = { ...block, hash, tokens: tokens ?? 0, isAltered };
    known.set(hash, parsed);
    return parsed;
  };
  return (callId) =>
    select("SELECT * FROM call_block WHERE call_id = ? ORDER BY position", callId).map((row) => ({
      ...(known.get(String(row.block_id)) ?? read(String(row.block_id))),
      tag: row.label_source === "tagged" ? string(row.label) : undefined,
    }));
}

function usageOf(usage: JsonObject, blocks: CtraceBlock[]): JsonObject | undefined {
  const uncachedInput = count(usage.input_tokens ?? usage.inputTokens);
  const output = count(
    usage.completion_tokens ?? usage.output_tokens ?? usage.outputTokens ?? usage.candidates_token_count,
  );
  // Anthropic and Bedrock leave cached tokens out of their input count, and ctxdiff does not keep the cached count.
  // A count far below the blocks' own is therefore only part of the input, and is dropped.
  const isPartial =
    uncachedInput !== undefined && uncachedInput < blocks.reduce((sum, { tokens }) => sum + tokens, 0) / 2;
  const input = isPartial ? undefined : (uncachedInput ?? count(usage.prompt_tokens ?? usage.prompt_token_count));
  return (input ?? output) === undefined ? undefined : { usage: { prompt_tokens: input, completion_tokens: output } };
}

/** History repeats in every call, so whole requests would grow with the square of a run. */
function encode(request: Uint8Array, base: Uint8Array | undefined): Pick<StepRecord, "request" | "request_delta"> {
  const decoder = new TextDecoder("utf-8", { ignoreBOM: true, fatal: false });
  const pieces = base && findPieces(base, request);
  if (!pieces || weigh(pieces) > request.length / 2) return { request: decoder.decode(request) };
  const ops = pieces.map((piece) => (Array.isArray(piece) ? piece : decoder.decode(piece)));
  return { request_delta: { base: sha256(base), sha256: sha256(request), size: request.length, ops } };
}

/**
 * Whether the block `was` gave way to a new one of its kind, `now`, at the same place. The file marks the block that held
 * a tagged text, not the text. An edited block may well still hold the text, so its tag would falsely report a loss.
 */
function wasEdited(was: CallBlock, now: CallBlock | undefined, before: CallBlock[], after: CallBlock[]): boolean {
  if (now?.role !== was.role || now.kind !== was.kind) return false;
  return !after.some(({ hash }) => hash === was.hash) && !before.some(({ hash }) => hash === now.hash);
}

function readRun(row: JsonObject, select: Select, reading: Reading): void {
  const run = validate(runSchema, row, "invalid_argument", `The run ${quote(String(row.id))}`);
  const blocksOf = blockReader(select);
  const latestByAgent = new Map<unknown, { request: Uint8Array; blocks: CallBlock[] }>();
  const taggedByHash = new Map<string, { block: CallBlock; label: string }>();
  const editedHashes = new Set<string>();
  let clock = run.started_at;
  let hiddenCount = 0;

  for (const given of select("SELECT * FROM call WHERE run_id = ? ORDER BY seq", run.id)) {
    const origin = `run ${quote(run.id)}, call ${String(given.seq)}`;
    const call = validate(callSchema, given, "invalid_argument", `In ${origin}, the row`);
    const blocks = blocksOf(call.id);
    const request = new TextEncoder().encode(JSON.stringify(requestOf(call.params, blocks)));
    const before = latestByAgent.get(call.agent);
    const isHidden = hasHiddenCalls(blocks);
    // Calls have no times of their own, so they are laid end to end.
    const startedAt = clock;
    clock += Math.round(call.latency_ms ?? 0);
    const record: StepRecord = {
      trace_id: run.id,
      step_id: call.id,
      seq: call.seq,
      started_at: isoTime(startedAt),
      ended_at: call.latency_ms == null ? undefined : isoTime(clock),
      agent_name: call.agent ?? run.project,
      mark: call.step,
      metadata: { ctxdiff_project: run.project },
      fidelity: "imported",
      // Says which format this is, whatever provider's fields the request has kept.
      url: "/chat/completions",
      partial: isHidden ? HIDDEN_CALLS_REASON : undefined,
      ...encode(request, before?.request),
      response: call.error ? undefined : usageOf(call.usage, blocks),
      outcome: call.error ? "failed" : "complete",
      error: call.error,
    };
    reading.items.push({ origin, list: "steps", record });
    if (isHidden) hiddenCount++;
    for (const block of blocks) {
      if (block.tag !== undefined) taggedByHash.set(block.hash, { block, label: block.tag });
    }
    const earlierBlocks = before?.blocks ?? [];
    for (const [index, block] of earlierBlocks.entries()) {
      if (taggedByHash.has(block.hash) && wasEdited(block, blocks[index], earlierBlocks, blocks))
        editedHashes.add(block.hash);
    }
    latestByAgent.set(call.agent, { request, blocks });
  }

  for (const { block, label } of taggedByHash.values()) {
    if (editedHashes.has(block.hash)) continue;
    const part = object(block.kind === "content_part" ? parseJson(block.text) : undefined);
    const texts = [string(part.text ?? part.content ?? part.output) ?? textOf(block)];
    const record = { trace_id: run.id, label, texts };
    reading.items.push({ origin: `run ${quote(run.id)}, tag ${quote(label)}`, list: "tags", record });
  }
  if (hiddenCount > 0)
    reading.warnings.push(
      `In run ${quote(run.id)}, ${plural(hiddenCount, "call")} will not be analysed: ${HIDDEN_CALLS_REASON}.`,
    );
}

export function readCtrace(select: Select): Reading {
  const runs = select("SELECT * FROM run ORDER BY rowid");
  const unsupported = runs.find(
    ({ schema_version: version }) => !(Number(version) >= 1 && Number(version) <= NEWEST_VERSION),
  );
  if (unsupported) {
    throw new ServiceError(
      "unsupported_version",
      `Its schema_version is ${quote(String(unsupported.schema_version))}. ctxtrail reads .ctrace versions 1 to ${NEWEST_VERSION}.`,
    );
  }
  const reading: Reading = { items: [], rejected: [], warnings: [] };
  for (const run of runs) readRun(run, select, reading);
  return reading;
}
