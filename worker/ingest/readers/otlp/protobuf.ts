// OTLP's protobuf, to and from the shape of its JSON. pbf reads the values and checks nothing, so bounds are checked here.
import { PbfReader, PbfWriter } from "pbf";
import { ServiceError } from "../../../errors.ts";
import type { JsonObject } from "../../../formats/json.ts";
import { LIMITS } from "../../../limits.ts";

// Protobuf's wire types.
const VARINT = 0;
const FIXED64 = 1;
const BYTES = 2;

const SCALARS = {
  string: { wireType: BYTES, read: (pbf) => pbf.readString() },
  hex: { wireType: BYTES, read: (pbf) => Buffer.from(pbf.readBytes()).toString("hex") },
  base64: { wireType: BYTES, read: (pbf) => Buffer.from(pbf.readBytes()).toString("base64") },
  bool: { wireType: VARINT, read: (pbf) => pbf.readBoolean() },
  int: { wireType: VARINT, read: (pbf) => pbf.readVarint(true) },
  time: { wireType: FIXED64, read: (pbf) => pbf.readFixed64() },
  double: { wireType: FIXED64, read: (pbf) => pbf.readDouble() },
} satisfies Record<string, { wireType: number; read: (pbf: PbfReader) => unknown }>;

type MessageName = "Request" | "ResourceSpans" | "Resource" | "ScopeSpans" | "Scope" | SpanName | ValueName;
type SpanName = "Span" | "Event" | "Status";
type ValueName = "KeyValue" | "AnyValue" | "ArrayValue" | "KeyValueList";
type Field = [name: string, type: keyof typeof SCALARS | MessageName, repeated?: true];

const ATTRIBUTES: Field = ["attributes", "KeyValue", true];

/** The fields that are read, by number. Others are skipped. */
const MESSAGES: Record<MessageName, Record<number, Field>> = {
  Request: { 1: ["resourceSpans", "ResourceSpans", true] },
  ResourceSpans: { 1: ["resource", "Resource"], 2: ["scopeSpans", "ScopeSpans", true] },
  Resource: { 1: ATTRIBUTES },
  ScopeSpans: { 1: ["scope", "Scope"], 2: ["spans", "Span", true] },
  Scope: { 1: ["name", "string"] },
  Span: {
    1: ["traceId", "hex"],
    2: ["spanId", "hex"],
    4: ["parentSpanId", "hex"],
    5: ["name", "string"],
    6: ["kind", "int"],
    7: ["startTimeUnixNano", "time"],
    8: ["endTimeUnixNano", "time"],
    9: ATTRIBUTES,
    10: ["droppedAttributesCount", "int"],
    11: ["events", "Event", true],
    12: ["droppedEventsCount", "int"],
    15: ["status", "Status"],
  },
  Event: { 2: ["name", "string"], 3: ATTRIBUTES, 4: ["droppedAttributesCount", "int"] },
  Status: { 2: ["message", "string"], 3: ["code", "int"] },
  KeyValue: { 1: ["key", "string"], 2: ["value", "AnyValue"] },
  AnyValue: {
    1: ["stringValue", "string"],
    2: ["boolValue", "bool"],
    3: ["intValue", "int"],
    4: ["doubleValue", "double"],
    5: ["arrayValue", "ArrayValue"],
    6: ["kvlistValue", "KeyValueList"],
    7: ["bytesValue", "base64"],
  },
  ArrayValue: { 1: ["values", "AnyValue", true] },
  KeyValueList: { 1: ["values", "KeyValue", true] },
};

/** An empty message is two bytes on the wire and some fifty in memory. */
const MAX_MESSAGES = 800_000;

const isScalar = (type: Field[1]): type is keyof typeof SCALARS => type in SCALARS;

export function decodeRequest(bytes: Uint8Array): JsonObject {
  const pbf = new PbfReader(bytes);
  let messages = 0;

  function read(name: MessageName, end: number, depth: number): JsonObject {
    messages++;
    if (messages > MAX_MESSAGES)
      throw new ServiceError("too_large", "The body holds too many spans and attributes. Export smaller batches.");
    if (depth > LIMITS.jsonDepth)
      throw new ServiceError("invalid_argument", `An attribute nests deeper than ${LIMITS.jsonDepth} levels.`);
    const message: JsonObject = {};
    while (pbf.pos < end) {
      const tag = pbf.readVarint();
      const number = tag >>> 3;
      const wireType = tag & 7;
      // The value is skipped first, to check that it ends within its message, and is then read from its start.
      const start = pbf.pos;
      pbf.skip(wireType);
      const after = pbf.pos;
      if (number === 0 || !(after > start && after <= end)) throw new RangeError("past the end");
      const field = MESSAGES[name][number];
      if (!field) continue;
      const [key, type, repeated] = field;
      if (wireType !== (isScalar(type) ? SCALARS[type].wireType : BYTES)) throw new RangeError("another type");
      pbf.pos = start;
      const value = isScalar(type) ? SCALARS[type].read(pbf) : readNested(type, depth + 1);
      if (repeated) {
        message[key] ??= [];
        (message[key] as unknown[]).push(value);
      } else {
        message[key] = value;
      }
      pbf.pos = after;
    }
    return message;
  }

  function readNested(name: MessageName, depth: number): JsonObject {
    const length = pbf.readVarint();
    return read(name, pbf.pos + length, depth);
  }

  try {
    return read("Request", bytes.length, 0);
  } catch (error) {
    if (error instanceof ServiceError) throw error;
    throw new ServiceError(
      "invalid_argument",
      "The body is not a whole ExportTraceServiceRequest in protobuf. For JSON, send Content-Type: application/json.",
    );
  }
}

/** `google.rpc.Status` and `ExportTracePartialSuccess` are both a number and a text. */
function writePair([number, text]: [number, string], pbf: PbfWriter): void {
  if (number > 0) pbf.writeVarintField(1, number);
  pbf.writeStringField(2, text);
}

export function encodeStatus(code: number, message: string): Uint8Array {
  const pbf = new PbfWriter();
  writePair([code, message], pbf);
  return pbf.finish();
}

export function encodeResponse(rejected: number, message: string): Uint8Array {
  const pbf = new PbfWriter();
  if (message) pbf.writeMessage<[number, string]>(1, writePair, [rejected, message]);
  return pbf.finish();
}
