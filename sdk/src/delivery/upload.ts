import { type Bytes, readAll, toBytes } from "../core/bytes.ts";
import { describeError } from "../core/json.ts";
import type { Rejection } from "../core/wire.ts";
import type { UploadReply } from "../foreign-types.ts";
import type { Transport } from "../types.ts";
import { waitAtMost } from "./wait.ts";

/** What came of a post. It has `rejected` or `failureReason`, or neither if no answer came in time. */
export interface PostResult {
  /** The service read the post, and stored every record but these. */
  rejected?: Rejection[];
  /** What the service ignored in the records that it stored. */
  serviceWarnings?: string[];
  /** Why the service stored nothing. */
  failureReason?: string;
  /** Whether the same post would fail again, as it does with a wrong key. */
  isRefused?: boolean;
  /** The least time to wait before another post. */
  retryAfterMs?: number;
}

/** Posts JSON to a route under /v1, once. Gives what `read` makes of the answer, or nothing if none came in time. */
export type Upload = <Result>(
  route: "steps" | "chunks",
  json: string,
  timeoutMs: number,
  read: (response: Response) => Promise<Result>,
) => Promise<Result | void>;

async function gzip(text: string): Promise<Bytes> {
  const stream = new CompressionStream("gzip");
  // The text is written directly, because piping a stream into this one would cost more than the compression.
  const writer = stream.writable.getWriter();
  const [bytes] = await Promise.all([
    readAll(new Response(stream.readable)),
    writer.write(toBytes(text)),
    writer.close(),
  ]);
  return bytes;
}

async function readReply(response: Response): Promise<PostResult> {
  const { status, headers } = response;
  // A connection that breaks in mid-reply throws here, and is an outage. A whole reply that is not JSON is a refusal.
  const text = await response.text();
  let reply: UploadReply | undefined;
  try {
    reply = JSON.parse(text) as UploadReply;
    // The service answers 422 when it has rejected records. The shape is checked because a wrong URL can answer 200 too.
    if ((status < 300 || status === 422) && reply.rejected?.every((each) => each.path)) {
      return { rejected: reply.rejected, serviceWarnings: reply.warnings?.map(String) };
    }
  } catch {
    // The reply is not the service's, so its status is all that can be told.
  }
  // The header holds either a number of seconds or a date.
  const retryAfter = headers.get("retry-after") ?? "";
  // Only a server's error, a timeout or a rate limit can pass. A proxy gives those in words of its own, at the right URL.
  const isRefused = status < 500 && status !== 408 && status !== 429;
  return {
    failureReason: `the service answered ${status}: ${reply?.error?.message ?? (isRefused ? "check the url" : "it is busy or down")}`,
    isRefused,
    retryAfterMs: Number(retryAfter) * 1000 || Date.parse(retryAfter) - Date.now() || 0,
  };
}

/** Posts one batch, once. Never rejects. */
export async function postBatch(upload: Upload, json: string, timeoutMs: number): Promise<PostResult> {
  try {
    return (await upload("steps", json, timeoutMs, readReply)) ?? {};
  } catch (error) {
    return { failureReason: `the upload failed: ${describeError(error)}` };
  }
}

export function createUpload(serviceUrl: string, key: string, transport: Transport): Upload {
  async function post(route: string, json: string, signal: AbortSignal): Promise<Response> {
    const url = serviceUrl.replace(/\/*$/, `/v1/${route}`);
    const headers = { authorization: `Bearer ${key}`, "content-encoding": "gzip" };
    const init: RequestInit = { method: "POST", headers, body: await gzip(json), signal, redirect: "manual" };
    // A service binding answers `typeof` with "function" too, so its method is looked for first.
    const binding = transport as { fetch?: typeof fetch };
    return binding.fetch?.(url, init) ?? (transport as typeof fetch)(url, init);
  }

  return async (route, json, timeoutMs, read) => {
    const controller = new AbortController();
    const result = await waitAtMost(timeoutMs, post(route, json, controller.signal).then(read));
    if (!result) controller.abort();
    return result;
  };
}
