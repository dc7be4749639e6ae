// What is said of a step beside its content.
import * as z from "zod";
import { continuedStep, extendsHeldHistory, RELATIONS } from "../../analysis/lineage/relation.ts";
import { stateOf, STEP_STATES } from "../../analysis/summary/step-state.ts";
import { latencyOf, type StepSummary } from "../../analysis/summary/step-summary.ts";
import { type ModelOverrides, priceOf, providerOf } from "../../analysis/tokens/pricing.ts";
import { dollarsOf } from "../../analysis/tokens/sums.ts";
import type { Unparsed } from "../../formats/parse.ts";
import { FORMAT_NAMES } from "../../formats/registry.ts";
import type { ParsedRequest, Reply } from "../../formats/types.ts";
import { UNKNOWN_USAGE } from "../../formats/usage.ts";
import type { Analysis } from "../../jobs/update-analysis.ts";
import { StepReader } from "../../reading/step-reader.ts";
import type { RequestHeader, ResponseHeader } from "../../store/entries.ts";
import type { NumberedStep } from "../../store/steps.ts";
import { clip } from "../../text.ts";
import { isoTime } from "../../time.ts";
import {
  amount,
  capturedText,
  count,
  dollars,
  serviceText,
  tokenCounts,
  tokenCountsSchema,
} from "../support/results.ts";

export interface ReadStep {
  step: NumberedStep;
  header: RequestHeader;
  request: ParsedRequest | Unparsed;
  ending?: ResponseHeader;
  reply?: Reply;
  /** Undefined while analysis has not reached the step. */
  summary: StepSummary | undefined;
}

export async function readStep(reader: StepReader, step: NumberedStep, { summaries }: Analysis): Promise<ReadStep> {
  const request = await reader.request(step);
  const header = await reader.content.requestHeader(step);
  const response = await reader.response(step);
  // A late step can have renumbered the trace since it was analysed.
  const summary = summaries[step.index]?.id === step.step_id ? summaries[step.index] : undefined;
  return { step, header, request, ...response, summary };
}

const omittedSchema = z.object({ size: amount.optional(), sha256: capturedText.nullish(), reason: capturedText });

export const stepDetailsSchema = z
  .object({
    step_id: serviceText,
    started_at: serviceText,
    ended_at: serviceText,
    agent_name: serviceText,
    agent_version: serviceText,
    parent_agent: serviceText,
    mark: serviceText,
    state: z.enum(STEP_STATES),
    outcome: z.enum(["complete", "aborted", "failed"]),
    fidelity: z.enum(["wire", "reserialized", "redacted", "imported"]),
    request_bytes: amount,
    request_sha256: capturedText.nullable(),
    request_omitted: omittedSchema,
    response_omitted: omittedSchema,
    partial: capturedText,
    continues_step: count,
    relation: z.enum(RELATIONS),
    held_by_provider: z.array(z.object({ kind: serviceText, id: capturedText, captured_at_step: amount })),
  })
  .partial();

type StepDetails = z.output<typeof stepDetailsSchema>;

function heldByProvider(
  request: ReadStep["request"],
  summary: StepSummary | undefined,
): StepDetails["held_by_provider"] {
  if (!("held" in request) || request.held.length === 0) return undefined;
  const historyStep = extendsHeldHistory(summary) ? (summary?.parent ?? null) : null;
  return request.held.map(({ kind, id }) => ({
    kind,
    id: clip(id, 200),
    captured_at_step: kind === "prompt" || kind === "cached_content" ? null : historyStep,
  }));
}

export function stepDetails({ step, header, request, ending, reply, summary }: ReadStep): StepDetails {
  return {
    step_id: step.step_id,
    started_at: isoTime(step.started_at),
    ended_at: ending?.ended_at === undefined ? undefined : isoTime(ending.ended_at),
    agent_name: step.agent ?? undefined,
    agent_version: header.agent_version,
    parent_agent: header.parent_agent,
    mark: header.mark,
    state: stateOf(ending, reply),
    outcome: ending?.outcome,
    fidelity: ending?.fidelity === "redacted" ? "redacted" : header.fidelity,
    request_bytes: step.size,
    request_sha256: step.sha256,
    request_omitted: header.omitted,
    response_omitted: ending?.omitted,
    partial: header.partial,
    continues_step: continuedStep(summary),
    relation: summary?.relation,
    held_by_provider: heldByProvider(request, summary),
  };
}

export const callDetailsSchema = z
  .object({
    provider: capturedText.nullable(),
    model: serviceText.nullable(),
    format: z.enum(FORMAT_NAMES),
    url: capturedText,
    request_id: capturedText,
    status: count,
    streamed: z.boolean(),
    stop_reason: capturedText,
    error: capturedText,
    token_counts: tokenCountsSchema,
    cost_usd: amount,
    context_window: count,
    latency_ms: count,
  })
  .partial();

export function callDetails(
  { step, header, request, ending, reply }: ReadStep,
  overrides: ModelOverrides,
): z.output<typeof callDetailsSchema> {
  const parsed = "body" in request ? request : undefined;
  const usage = reply?.usage ?? UNKNOWN_USAGE;
  const price = priceOf(usage, {
    models: [reply?.model, parsed?.model],
    url: header.url,
    at: step.started_at,
    overrides,
  });
  const model = parsed?.model ?? reply?.model;
  const error = reply?.error?.message ?? ending?.error;
  return {
    provider: providerOf(header.url) ?? null,
    model: model ? clip(model, 200) : null,
    format: parsed?.format,
    url: header.url,
    request_id: ending?.request_id,
    status: ending?.status,
    streamed: reply?.streamed,
    stop_reason: reply?.stopReason && clip(reply.stopReason, 100),
    error: error && clip(error, 300),
    token_counts: tokenCounts(usage),
    cost_usd: dollars(dollarsOf(price)),
    context_window: price.window,
    latency_ms: latencyOf({ at: step.started_at, endedAt: ending?.ended_at }),
  };
}
