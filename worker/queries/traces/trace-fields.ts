// What list_traces and get_trace both say of a trace.
import * as z from "zod";
import { sumKnown } from "../../analysis/tokens/sums.ts";
import type { TraceLabels } from "../../store/labels.ts";
import { agentHealthOf, type TraceRow } from "../../store/traces.ts";
import { isoTime } from "../../time.ts";
import { amount, count, dollars, omissionFields, serviceText } from "../support/results.ts";

export const traceFields = {
  trace_id: serviceText,
  agent_name: serviceText.nullable(),
  created_at: serviceText,
  last_step_at: serviceText.nullable(),
  step_count: count,
  total_tokens: amount,
  total_cost_usd: amount,
  ...omissionFields,
  has_anomalies: z.boolean().nullable(),
};

export function describeTrace(
  trace: TraceRow,
  labels: TraceLabels | undefined,
): z.output<z.ZodObject<typeof traceFields>> {
  const agents = agentHealthOf(trace);
  return {
    trace_id: trace.trace_id,
    agent_name: labels?.agents[0]?.name ?? null,
    created_at: isoTime(trace.first_step_at ?? trace.received_at),
    last_step_at: trace.last_step_at === null ? null : isoTime(trace.last_step_at),
    step_count: trace.step_count,
    total_tokens: trace.total_tokens,
    total_cost_usd: dollars(trace.total_cost_usd),
    steps_without_usage: sumKnown(agents.map(({ unreported }) => unreported)) ?? undefined,
    steps_without_cost: sumKnown(agents.map(({ unpriced }) => unpriced)) ?? undefined,
    has_anomalies: trace.has_anomalies === null ? null : trace.has_anomalies === 1,
  };
}

export const metadataSchema = z.record(serviceText, z.unknown());
