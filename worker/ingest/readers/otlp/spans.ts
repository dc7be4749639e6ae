// Reads OTLP JSON as flat spans. It also takes what tools write in its name: base64 ids, enum names, Tempo's keys.
import { ServiceError } from "../../../errors.ts";
import { BigInteger } from "../../../formats/big-integers.ts";
import {
  array,
  isContainer,
  isObject,
  type JsonObject,
  nestsTooDeep,
  object,
  objects,
  parseJson,
  string,
} from "../../../formats/json.ts";
import { LIMITS } from "../../../limits.ts";
import type { Document } from "../types.ts";

export type Attributes = Map<string, unknown>;

export interface Span {
  /** In hex. Empty if it is missing or malformed. */
  traceId: string;
  id: string;
  parentId: string;
  name: string;
  /** The name of the instrumentation that made it. Empty if that is not given. */
  scope: string;
  isClient: boolean;
  /** In microseconds since 1970. */
  start: number | undefined;
  end: number | undefined;
  attributes: Attributes;
  resource: Attributes;
  events: { name: string; attributes: Attributes }[];
  droppedAttributes: number;
  droppedEvents: number;
  /** Set if its status is an error. */
  error: string | undefined;
  /** Why it is not the whole call, if it was made from another format whose reader can tell. */
  loss?: string;
  /** Such a reader's name for the agent, where no span names one. */
  defaultAgent?: string;
}

/** In microseconds. A later time has no ISO form with four digits. */
const YEAR_10000 = 253_402_300_800e6;

/** Protobuf's JSON mapping allows a field's own name beside its lowerCamelCase. */
const field = (owner: JsonObject, name: string): unknown =>
  owner[name] ?? owner[name.replaceAll(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`)];

function valueOf(anyValue: unknown): unknown {
  const [kind = "", value] =
    Object.entries(object(anyValue)).find(([key, each]) => /value$/i.test(key) && each != null) ?? [];
  if (kind.startsWith("array")) return array(object(value).values).map(valueOf);
  if (kind.startsWith("kvlist")) return Object.fromEntries(attributesOf(object(value).values));
  if (typeof value !== "string" || !/^(int|double)/.test(kind)) return value;
  const parsed = parseJson(value);
  return parsed instanceof BigInteger ? parsed : Number(value);
}

const attributesOf = (list: unknown): Attributes =>
  new Map(objects(list).map(({ key, value }) => [string(key) ?? "", valueOf(value)]));

function idOf(value: unknown, bytes: number): string {
  const text = string(value) ?? "";
  if (/^[\w+/-]+=+$/.test(text)) {
    const decoded = Buffer.from(text, "base64");
    return decoded.length === bytes ? decoded.toString("hex") : "";
  }
  // Tempo leaves out leading zeros.
  return /^[0-9a-f]+$/i.test(text) && text.length <= 2 * bytes ? text.toLowerCase().padStart(2 * bytes, "0") : "";
}

const numberOf = (value: unknown): number => (isContainer(value) ? 0 : Number(value) || 0);

function timeOf(nanoseconds: unknown): number | undefined {
  const time = Math.round(numberOf(nanoseconds) / 1000);
  return time > 0 && time < YEAR_10000 ? time : undefined;
}

function spanOf(span: JsonObject, resource: Attributes, scope: string): Span {
  const status = object(span.status);
  const events = objects(span.events);
  const dropped = (owner: JsonObject): number => numberOf(field(owner, "droppedAttributesCount"));
  return {
    traceId: idOf(field(span, "traceId"), 16),
    id: idOf(field(span, "spanId"), 8),
    parentId: idOf(field(span, "parentSpanId"), 8),
    name: string(span.name) ?? "",
    scope,
    isClient: span.kind === 3 || span.kind === "SPAN_KIND_CLIENT",
    start: timeOf(field(span, "startTimeUnixNano")),
    end: timeOf(field(span, "endTimeUnixNano")),
    attributes: attributesOf(span.attributes),
    resource,
    events: events.map((event) => ({ name: string(event.name) ?? "", attributes: attributesOf(event.attributes) })),
    droppedAttributes: events.reduce((sum, event) => sum + dropped(event), dropped(span)),
    droppedEvents: numberOf(field(span, "droppedEventsCount")),
    error: status.code === 2 || status.code === "STATUS_CODE_ERROR" ? (string(status.message) ?? "") : undefined,
  };
}

const resourcesOf = (request: JsonObject): unknown => field(request, "resourceSpans") ?? request.batches;

const scopeNameOf = (scoped: JsonObject): string =>
  string(object(scoped.scope ?? field(scoped, "instrumentationLibrary")).name) ?? "";

export const isOtlp = (value: JsonObject): boolean => resourcesOf(value) !== undefined;

function spansIn({ origin, value }: Document, read: typeof spanOf): Span[] {
  const refuse = (fault: string): never => {
    throw new ServiceError("invalid_argument", `In ${origin}, ${fault}.`);
  };
  const list = (name: string, items: unknown): JsonObject[] =>
    items == null || (Array.isArray(items) && items.every(isObject))
      ? objects(items)
      : refuse(`${name} must be an array of objects`);

  if (!isObject(value)) return refuse('the JSON must be an object like {"resourceSpans": […]}');
  if (nestsTooDeep(value)) return refuse(`the JSON nests deeper than ${LIMITS.jsonDepth} levels`);
  return list("resourceSpans", resourcesOf(value)).flatMap((group) => {
    const resource = attributesOf(object(group.resource).attributes);
    return list("scopeSpans", field(group, "scopeSpans") ?? field(group, "instrumentationLibrarySpans")).flatMap(
      (scoped) => list("spans", scoped.spans).map((span) => read(span, resource, scopeNameOf(scoped))),
    );
  });
}

export function readSpans(documents: Document[], maxSpans: number): Span[] {
  let count = 0;
  const read: typeof spanOf = (span, resource, scope) => {
    count++;
    if (count > maxSpans) throw new ServiceError("too_large", "The body holds too many spans. Export smaller batches.");
    return spanOf(span, resource, scope);
  };
  return documents.flatMap((document) => spansIn(document, read));
}
