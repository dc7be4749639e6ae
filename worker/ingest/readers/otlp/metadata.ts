// The attributes that a trace can be found by.
import { asText, type JsonObject, object } from "../../../formats/json.ts";
import { LIMITS } from "../../../limits.ts";
import { clip, sha256 } from "../../../text.ts";
import { structured, under } from "./attributes.ts";
import { dialectOf, USER_METADATA } from "./kinds.ts";
import type { Attributes, Span } from "./spans.ts";

export const OTEL_TRACE_KEY = "otel.trace_id";
/** A step has the name of its instrumentation under `otel.scope.HASH`. A trace keeps one value a key, so it has them all. */
export const SCOPE_KEY = "otel.scope";
export const UNNAMED_SCOPE = "unnamed";

const METADATA_KEYS = [
  "service.name",
  "service.version",
  "service.namespace",
  "deployment.environment.name",
  "deployment.environment",
  "user.id",
  "enduser.id",
  "session.id",
  "gen_ai.conversation.id",
  "gen_ai.agent.id",
  "gen_ai.provider.name",
  "gen_ai.system",
  "llm.provider",
  "ai.model.provider",
  "traceloop.workflow.name",
  "tag.tags",
];

type Entry = [key: string, value: unknown];

/** A resource or a parent is shared by many steps, so it is read once, and what each step copies of it is bounded. */
const entriesCache = new WeakMap<Attributes, Entry[]>();

function entriesOf(attributes: Attributes): Entry[] {
  const cached = entriesCache.get(attributes);
  if (cached) return cached;
  const entries = [
    ...METADATA_KEYS.filter((key) => attributes.has(key)).map((key): Entry => [key, attributes.get(key)]),
    ...USER_METADATA.flatMap((prefix) => under(attributes, prefix)),
    ...Object.entries(object(structured(attributes.get("metadata")))),
  ]
    .slice(0, LIMITS.metadataKeys)
    .map(([key, value]): Entry => [clip(key, LIMITS.idLength), clip(asText(value), LIMITS.metadataValueLength)]);
  entriesCache.set(attributes, entries);
  return entries;
}

/** The dialect is in the hash, because a program can hand one tracer to two instrumentations. */
function scopeEntry(span: Span): Entry {
  const name = clip(span.scope, LIMITS.idLength) || UNNAMED_SCOPE;
  const hash = sha256(JSON.stringify([name, dialectOf(span)])).slice(0, 8);
  return [`${SCOPE_KEY}.${hash}`, name];
}

/** Which instrumentation a step came from. Undefined if it was not made from a span. */
export function scopeEntryOf(metadata: JsonObject): { key: string; name: unknown } | undefined {
  const key = Object.keys(metadata).find((each) => each.startsWith(`${SCOPE_KEY}.`));
  return key === undefined ? undefined : { key, name: metadata[key] };
}

export function metadataOf(span: Span, ancestors: Span[], traceId: string): JsonObject {
  const sources = [span.resource, ...[span, ...ancestors].reverse().map((each) => each.attributes)];
  const entries = new Map([
    [OTEL_TRACE_KEY, span.traceId],
    // A trace keeps one value for each key, and a conversation has an OpenTelemetry trace for each turn.
    ...(traceId === span.traceId ? [] : [[`${OTEL_TRACE_KEY}.${span.traceId.slice(-8)}`, span.traceId] as Entry]),
    scopeEntry(span),
    ...sources.flatMap(entriesOf),
  ]);
  return Object.fromEntries([...entries].slice(0, LIMITS.metadataKeys));
}
