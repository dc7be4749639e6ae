// What is said of a step beside its content.
import * as z from "zod";
import { continuedStep, extendsHeldHistory, RELATIONS } from "../../analysis/lineage/relation.ts";
import { stateOf, STEP_STATES } from "../../analysis/summary/step-state.ts";
import type { StepSummary } from "../../analysis/summary/step-summary.ts";
import { type ModelOverrides, priceOf, providerOf } from "../../analysis/tokens/pricing.ts";
import { dollarsOf } from "../../analysis/tokens/sums.ts";
import type { Unparsed } from "../../formats/parse.ts";
import { FORMAT_NAMES, streamUsageRemedyOf } from "../../formats/registry.ts";
import type { ParsedRequest, Reply } from "../../formats/types.ts";
import { UNKNOWN_USAGE } from "../../formats/usage.ts";
import type { RequestHeader, ResponseHeader } from "../../store/entries.ts";
import type { NumberedStep } from "../../store/steps.ts";
import { clip } from "../../text.ts";
import { isoTime } from "../../time.ts";
import {
  amount,
  captured,
  count,
  dollars,
  latencyOf,
  type Note,
  own,
  tokenCounts,
  tokenCountsSchema,
} from "../support/results.ts";
import { phrase, tool, withNextStep } from "../../phrase.ts";

export interface ReadStep {
  step: NumberedStep;
  header: RequestHeader;
  request: ParsedRequest | Unparsed;
  ending?: ResponseHeader;
  reply?: Reply;
  /** Undefined while analysis has not reached the step. */
  summary: StepSummary | undefined;
}

const omittedSchema = z.object({ size: amount.optional(), sha256: captured.nullish(), reason: captured });

export const stepDetailsSchema = z
  .object({
    step_id: own,
    started_at: own,
    ended_at: own,
    agent_name: own,
    agent_version: own,
    parent_agent: own,
    mark: own,
    state: z.enum(STEP_STATES),
    outcome: z.enum(["complete", "aborted", "failed"]),
    fidelity: z.enum(["wire", "reserialized", "redacted", "imported"]),
    request_bytes: amount,
    request_sha256: captured.nullable(),
    request_omitted: omittedSchema,
    response_omitted: omittedSchema,
    partial: captured,
    continues_step: count,
    relation: z.enum(RELATIONS),
    held_by_provider: z.array(z.object({ kind: own, id: captured, captured_at_step: amount })),
  })
  .partial();

export function stepDetails({
  step,
  header,
  request,
  ending,
  reply,
  summary,
}: ReadStep): z.output<typeof stepDetailsSchema> {
  const held = "held" in request ? request.held : [];
  const source = extendsHeldHistory(summary) ? (summary?.parent ?? null) : null;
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
    held_by_provider:
      held.length === 0
        ? undefined
        : held.map(({ kind, id }) => ({
            kind,
            id: clip(id, 200),
            captured_at_step: kind === "previous_response" || kind === "conversation" ? source : null,
          })),
  };
}

export const callDetailsSchema = z
  .object({
    provider: captured.nullable(),
    model: own.nullable(),
    format: z.enum(FORMAT_NAMES),
    url: captured,
    request_id: captured,
    status: count,
    streamed: z.boolean(),
    stop_reason: captured,
    error: captured,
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
  const [model, error] = [parsed?.model ?? reply?.model, reply?.error?.message ?? ending?.error];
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

/** Why a step shows no messages, if its request cannot be read. */
export function unreadRequestNote({ request }: ReadStep): Note {
  if (!("reason" in request)) return undefined;
  return withNextStep(
    `This step has no messages to show, because ${request.reason}.`,
    phrase`Try ${tool("get_step_context", "raw")}.`,
  );
}

/** What the provider did not send, or added by itself. */
export function providerNotes({ request, ending, reply, summary }: ReadStep): (string | false)[] {
  const state = stateOf(ending, reply);
  const isHeld = "held" in request && request.held.length > 0;
  return [
    state === "no_response" && "No response is stored: the call is still running, or its host stopped before it ended.",
    state === "ok" &&
      reply?.streamed === true &&
      reply.usage.prompt === null &&
      (streamUsageRemedyOf(reply.format) ?? false),
    isHeld &&
      (summary && extendsHeldHistory(summary)
        ? `The provider added the history of step ${summary.parent} to this request.`
        : "The provider added context that it holds to this request. That context is unseen."),
  ];
}
