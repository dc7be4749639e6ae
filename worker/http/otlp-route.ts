// OTLP/HTTP answers in the encoding that it was asked in, and fails with a google.rpc.Status.
import type { Context } from "hono";
import type { ServiceError } from "../errors.ts";
import { ingestSpans } from "../ingest/otlp.ts";
import { decodeRequest, encodeResponse, encodeStatus } from "../ingest/readers/otlp/protobuf.ts";
import { LIMITS } from "../limits.ts";
import type { Store } from "../store/store.ts";
import { parseBody, readBody } from "./body.ts";

type Status = ServiceError["status"];

/** The values of google.rpc.Code that are used. */
const RPC = {
  invalidArgument: 3,
  notFound: 5,
  permissionDenied: 7,
  resourceExhausted: 8,
  internal: 13,
  unavailable: 14,
  unauthenticated: 16,
};
const RPC_CODES: Partial<Record<Status, number>> = {
  401: RPC.unauthenticated,
  403: RPC.permissionDenied,
  404: RPC.notFound,
  413: RPC.resourceExhausted,
  429: RPC.resourceExhausted,
  503: RPC.unavailable,
  507: RPC.resourceExhausted,
};

export const isOtlp = (c: Context): boolean => c.req.method === "POST" && c.req.path === "/v1/traces";

const isProtobuf = (c: Context): boolean => /^application\/(x-)?protobuf\b/i.test(c.req.header("content-type") ?? "");

const protobuf = (c: Context, bytes: Uint8Array, status: Status | 200): Response =>
  c.body(new Uint8Array(bytes), status, { "content-type": "application/x-protobuf" });

export async function receiveSpans(c: Context, store: Store): Promise<Response> {
  const decode = isProtobuf(c) ? decodeRequest : parseBody;
  const body = await readBody(c.req.raw, LIMITS.postBytes, store.memory);
  const { rejected, message } = await ingestSpans(store, decode(body));
  if (isProtobuf(c)) return protobuf(c, encodeResponse(rejected, message), 200);
  return c.json(message ? { partialSuccess: { rejectedSpans: String(rejected), errorMessage: message } } : {});
}

export function otlpFailure(c: Context, status: Status, message: string): Response {
  const code = RPC_CODES[status] ?? (status < 500 ? RPC.invalidArgument : RPC.internal);
  return isProtobuf(c) ? protobuf(c, encodeStatus(code, message), status) : c.json({ code, message }, status);
}
