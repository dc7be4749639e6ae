// Jaeger's JSON, from its UI or its query API. It is turned back into the OTLP that it was made from, and read as that.
import { ServiceError } from "../../errors.ts";
import { asText, isObject, type JsonObject, object, objects, string } from "../../formats/json.ts";
import { finishReading, spansToRecords } from "./otlp/convert.ts";
import { isOtlp, readSpans } from "./otlp/spans.ts";
import type { Document, Reading } from "./types.ts";

const LACKS =
  "Jaeger holds the instrumentation's view of each call, without its exact bytes or cache markers, and may not say that a span lost attributes.";

const isTrace = (value: JsonObject): boolean => "spans" in value && ("traceID" in value || "processes" in value);

/** The API's reply has these fields even when it found nothing. */
const isReply = (value: JsonObject): boolean =>
  "data" in value && (objects(value.data).some(isTrace) || ("errors" in value && "total" in value));

/** Version 3 of the API answers with OTLP, inside `result`. */
export const isJaeger = (value: JsonObject): boolean =>
  isTrace(value) || isReply(value) || isOtlp(object(value.result));

/** A tag's value has its JSON type, but for a long integer, which some versions write as text. */
const toAttribute = ({ key, type, value }: JsonObject): JsonObject => ({
  key,
  value: type === "int64" ? { intValue: value } : { stringValue: value },
});

const valuesOf = (tags: unknown): Map<unknown, unknown> => new Map(objects(tags).map(({ key, value }) => [key, value]));

const toEvent = ({ fields }: JsonObject): JsonObject => ({
  name: valuesOf(fields).get("event"),
  attributes: objects(fields).map(toAttribute),
});

function parentOf(span: JsonObject): unknown {
  // A reference to another trace is a link, and not a parent.
  const references = objects(span.references).filter(({ traceID = span.traceID }) => traceID === span.traceID);
  const parent = references.find(({ refType }) => refType === "CHILD_OF") ?? references[0];
  return parent?.spanID ?? span.parentSpanID;
}

/** The span in a scope of its own. What OTLP has fields for, Jaeger keeps in tags. Its times are in microseconds. */
function toScopedSpan(span: JsonObject): JsonObject {
  const tags = valuesOf(span.tags);
  const hasFailed = asText(tags.get("error")) === "true" || tags.get("otel.status_code") === "ERROR";
  const start = Number(asText(span.startTime));
  const otlpSpan = {
    traceId: span.traceID,
    spanId: span.spanID,
    parentSpanId: parentOf(span),
    name: span.operationName,
    kind: tags.get("span.kind") === "client" ? "SPAN_KIND_CLIENT" : undefined,
    startTimeUnixNano: start * 1000,
    endTimeUnixNano: (start + Number(asText(span.duration))) * 1000,
    attributes: objects(span.tags).map(toAttribute),
    events: objects(span.logs).map(toEvent),
    droppedAttributesCount: tags.get("otel.dropped_attributes_count"),
    droppedEventsCount: tags.get("otel.dropped_events_count"),
    status: hasFailed ? { code: "STATUS_CODE_ERROR", message: tags.get("otel.status_description") } : undefined,
  };
  return { scope: { name: tags.get("otel.scope.name") ?? tags.get("otel.library.name") }, spans: [otlpSpan] };
}

function toResourceSpans(trace: JsonObject): JsonObject[] {
  const processes = object(trace.processes);
  const spans = objects(trace.spans).map((span): JsonObject => ({ traceID: trace.traceID, ...span }));
  const byProcess = Map.groupBy(spans, (span) => span.process ?? processes[string(span.processID) ?? ""]);
  return [...byProcess].map(([process, members]) => {
    const { serviceName, tags } = object(process);
    const attributes = [...objects(tags), { key: "service.name", value: serviceName }].map(toAttribute);
    return { resource: { attributes }, scopeSpans: members.map(toScopedSpan) };
  });
}

function toOtlp({ origin, value }: Document): Document {
  const file = object(value);
  if (isOtlp(object(file.result))) return { origin, value: file.result };
  if (file.data == null && objects(file.errors).length > 0)
    throw new ServiceError(
      "invalid_argument",
      `In ${origin}, Jaeger answered with an error and no trace. Fetch it again.`,
    );
  const traces = isReply(file) ? (file.data ?? []) : [file];
  const hasSpans = (trace: unknown): boolean => {
    const { spans } = object(trace);
    return Array.isArray(spans) && spans.every(isObject);
  };
  if (!Array.isArray(traces) || !traces.every(hasSpans))
    throw new ServiceError("invalid_argument", `In ${origin}, each Jaeger trace must have spans, an array of objects.`);
  return { origin, value: { resourceSpans: objects(traces).flatMap(toResourceSpans) } };
}

export function readJaeger(documents: Document[], maxItems: number): Reading {
  const reading = finishReading(spansToRecords(readSpans(documents.map(toOtlp), maxItems)));
  if (reading.items.length > 0) reading.warnings.push(LACKS);
  if (documents.some(({ value }) => objects(object(value).errors).length > 0))
    reading.warnings.push("Jaeger's reply lists errors, so it may lack traces that were asked for.");
  return reading;
}
