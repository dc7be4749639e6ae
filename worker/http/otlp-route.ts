// OTLP/HTTP answers in the encoding that it was asked in, and fails with a google.rpc.Status.
import type { Context } from "hono";
import type { ServiceError } from "../errors.ts";
import { ingestSpans } from "../ingest/otlp.ts";
import { decodeRequest, encodeResponse, encodeStatus } from "../ingest/readers/otlp/protobuf.ts";
import { LIMITS } from "../limits.ts";
import type { Store } from "../store/store.ts";
import { parseBody, readBody } from "./body.ts";

type Status = ServiceError["status"];

const [INVALID_ARGUMENT, INTERNAL] = [3, 13];
const RPC_CODES: Partial<Record<Status, number>> = { 401: 16, 403: 7, 404: 5, 413: 8, 429: 8, 503: 14, 507: 8 };

export const isOtlp = (c: Context): boolean => c.req.method === "POST" && c.req.path === "/v1/traces";

const isProtobuf = (c: Context): boolean => /^application\/(x-)?protobuf\b/i.test(c.req.header("content-type") ?? "");

const protobuf = (c: Context, bytes: Uint8Array, status: Status | 200): Response =>
  c.body(new Uint8Array(bytes), status, { "content-type": "application/x-protobuf" });

export async function receiveSpans(c: Context, store: Store): Promise<Response> {
  const decode = isProtobuf(c) ? decodeRequest : parseBody;
  const { rejected, message } = await ingestSpans(store, decode(await readBody(c.req.raw, LIMITS.postBytes)));
  if (isProtobuf(c)) return protobuf(c, encodeResponse(rejected, message), 200);
  return c.json(message ? { partialSuccess: { rejectedSpans: String(rejected), errorMessage: message } } : {});
}

export function otlpFailure(c: Context, status: Status, message: string): Response {
  const code = RPC_CODES[status] ?? (status < 500 ? INVALID_ARGUMENT : INTERNAL);
  return isProtobuf(c) ? protobuf(c, encodeStatus(code, message), status) : c.json({ code, message }, status);
}
