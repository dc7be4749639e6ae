import { isText, readAll, toBytes } from "./core/bytes.ts";
import { describeError } from "./core/json.ts";
import type { BatchReply, Rejection } from "./core/wire.ts";
import { ATTEMPTS } from "./limits.ts";

/** A service binding, or a function like `fetch`. */
export type Transport =
  | { fetch(url: string, init: never): Promise<unknown> }
  | ((url: string, init: never) => Promise<unknown>);

/** Posts one batch. Gives the records that the service rejected, or the reason why it stored none. */
export type Upload = (json: string) => Promise<Rejection[] | string>;

/** Waits for `promise`, but no longer than `ms`, and leaves no timer behind. */
export function within<T>(ms: number, promise?: Promise<T>): Promise<T | void> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(resolve, ms);
    promise?.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

/** Retries what may pass, until `timeout`. Every record has an id, so a repeat is harmless. */
export const uploader =
  (url: string, key: string, timeout: number, transport: Transport = fetch): Upload =>
  async (json) => {
    // Piping a stream into it would cost more than the compression.
    const gzip = new CompressionStream("gzip");
    const writer = gzip.writable.getWriter();
    const [body] = await Promise.all([
      readAll(new Response(gzip.readable)),
      writer.write(toBytes(json)),
      writer.close(),
    ]);
    const headers = { authorization: `Bearer ${key}`, "content-encoding": "gzip" };
    const deadline = Date.now() + timeout;
    const control = new AbortController();
    const init = { method: "POST", headers, body, signal: control.signal, redirect: "manual" } as never;
    let wait = 0;

    /** Sets `wait` to Infinity if trying again cannot help. */
    async function attempt(): Promise<Rejection[] | string> {
      // A service binding answers `typeof` with "function" too, so its method is looked for first.
      const binding = transport as { fetch?: typeof fetch };
      const response = await (binding.fetch?.(url, init) ?? (transport as typeof fetch)(url, init));
      const { status } = response;
      const reply = (await response.json().catch(() => {})) as (BatchReply & { error?: Error }) | undefined;
      if ((status < 300 || status === 422) && reply?.rejected?.every((each) => each.path)) return reply.rejected;
      const after = response.headers.get("retry-after")!;
      wait =
        status < 500 && status !== 429
          ? Infinity
          : Math.max(wait, +after * 1000 || Date.parse(after) - Date.now() || 0);
      return `the service answered ${status}: ${reply?.error?.message ?? "check the url"}`;
    }

    for (let tries = 1; ; tries++) {
      wait = 100 * 2 ** (tries + Math.random());
      const result = await within(deadline - Date.now(), attempt()).catch(
        (error) => `the upload failed: ${describeError(error)}`,
      );
      if (!result) {
        control.abort();
        return "the upload timed out";
      }
      if (!isText(result) || tries === ATTEMPTS || Date.now() + wait >= deadline) return result;
      await within(wait);
    }
  };
