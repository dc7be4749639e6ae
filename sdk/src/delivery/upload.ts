import { type Bytes, readAll, toBytes } from "../core/bytes.ts";
import type { UploadReply } from "../foreign-types.ts";
import type { Transport } from "../types.ts";
import { type PostResult, retryAfterMs, withRetries } from "./retry.ts";

/** Posts one batch, with retries. */
export type Upload = (json: string) => Promise<PostResult>;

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
  const { status } = response;
  const reply = (await response.json().catch(() => {})) as UploadReply | undefined;
  // The service answers 422 when it has rejected records. The shape is checked because a wrong URL can answer 200 too.
  if ((status < 300 || status === 422) && reply?.rejected?.every((each) => each.path)) {
    return { rejected: reply.rejected };
  }
  return {
    failureReason: `the service answered ${status}: ${reply?.error?.message ?? "check the url"}`,
    retryAfterMs: retryAfterMs(response),
  };
}

export function createUpload(url: string, key: string, timeoutMs: number, transport: Transport = fetch): Upload {
  return async (json) => {
    const body = await gzip(json);
    const headers = { authorization: `Bearer ${key}`, "content-encoding": "gzip" };
    return withRetries(timeoutMs, async (signal) => {
      const init: RequestInit = { method: "POST", headers, body, signal, redirect: "manual" };
      // A service binding answers `typeof` with "function" too, so its method is looked for first.
      const binding = transport as { fetch?: typeof fetch };
      return readReply(await (binding.fetch?.(url, init) ?? (transport as typeof fetch)(url, init)));
    });
  };
}
