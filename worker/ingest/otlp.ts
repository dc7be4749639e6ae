// Stores the spans of a `POST /v1/traces`.
import { ServiceError } from "../errors.ts";
import { object } from "../formats/json.ts";
import { LIMITS } from "../limits.ts";
import { findStoredSpans } from "../store/stored-spans.ts";
import type { Store } from "../store/store.ts";
import { ingestPosts } from "./file.ts";
import { finishReading, type StoredOtelTraces, spansToRecords } from "./readers/otlp/convert.ts";
import { kindOf } from "./readers/otlp/kinds.ts";
import { OTEL_TRACE_KEY } from "./readers/otlp/metadata.ts";
import { isOtlp, readSpans, type Span } from "./readers/otlp/spans.ts";
import { toPosts } from "./readers/posts.ts";
import { findStoredCalls } from "./stored-calls.ts";

export interface PartialSuccess {
  rejected: number;
  /** Empty if all went well. With no span rejected, it is a warning. */
  message: string;
}

const MAX_REASONS_SHOWN = 3;

/** An exporter sends a span when it ends, so one run comes in many posts. */
async function storedByEarlierPosts(store: Store, spans: Span[]): Promise<StoredOtelTraces> {
  const { model = [], tool = [] } = Object.groupBy(spans, kindOf);
  const otelIds = [...new Set([...model, ...tool].map((span) => span.traceId))].filter(Boolean);
  const { traces, parents } = await findStoredSpans(store, OTEL_TRACE_KEY, otelIds, model);
  const earlier: StoredOtelTraces = new Map();
  for (const { otel_id, trace_id, since } of traces) {
    if (!earlier.has(otel_id)) earlier.set(otel_id, { traceId: trace_id, since, parentSpanIds: new Set() });
  }
  for (const { otel_id, span_id } of parents) earlier.get(otel_id)?.parentSpanIds.add(span_id);
  return earlier;
}

/** `body` is a request in the shape of OTLP's JSON, or an array of them. */
export async function ingestSpans(store: Store, body: unknown): Promise<PartialSuccess> {
  const requests: unknown[] = Array.isArray(body) ? body : [body];
  if (requests.length > LIMITS.postItems) throw new ServiceError("too_large", "The body holds too many requests.");
  const documents = requests.map((value) => ({ origin: "the body", value }));
  const spans = readSpans(documents, LIMITS.postItems);
  const records = spansToRecords(spans, await storedByEarlierPosts(store, spans));
  const steps = records.items.flatMap((item) => (item.list === "steps" ? item.record : []));
  const { items, rejected: unreadable, warnings } = finishReading(records, await findStoredCalls(store, steps));
  const stored = await ingestPosts(store, toPosts(items, warnings));
  const rejected = [...unreadable, ...stored.rejected];
  // OTLP says to ignore unknown fields, so without a warning a body meant for another route would be dropped in silence.
  if (requests.map(object).some((request) => !isOtlp(request) && Object.keys(request).length > 0))
    warnings.push("The body has no resourceSpans, so nothing of it was stored. Steps go to POST /v1/steps.");
  const reasons = rejected.slice(0, MAX_REASONS_SHOWN).map(({ path, message }) => `Rejected ${path}: ${message}`);
  return { rejected: rejected.length, message: [...reasons, ...warnings].join(" ") };
}
