import type { Bytes } from "./bytes.ts";
import { describeError } from "./json.ts";
import type { BatchReply } from "./wire.ts";

/** A service binding, or a function like `fetch`. */
export type Transport =
  | { fetch(url: string, init: never): Promise<unknown> }
  | ((url: string, init: never) => Promise<unknown>);

export interface Destination {
  url: string;
  headers: Record<string, string>;
  transport: Transport;
  timeout: number;
}

const ATTEMPTS = 4;

/** Waits for `promise`, but no longer than `ms`, and leaves no timer behind. */
export async function within<T>(ms: number, promise: Promise<T>): Promise<T | void> {
  let timer: ReturnType<typeof setTimeout> | undefined;
  try {
    return await Promise.race([promise, new Promise<void>((resolve) => (timer = setTimeout(resolve, ms)))]);
  } finally {
    clearTimeout(timer);
  }
}

type Reply = Partial<BatchReply> & { error?: { message?: string } };

async function attempt(to: Destination, body: ArrayBuffer, signal: AbortSignal): Promise<[Response, Reply | null]> {
  const { transport, url, headers } = to;
  const init = { method: "POST", headers, body, signal, redirect: "manual" } as never;
  // A service binding answers `typeof` with "function" too, so its method is looked for first.
  const binding = transport as { fetch?: typeof fetch };
  const response = await (binding.fetch ? binding.fetch(url, init) : (transport as typeof fetch)(url, init));
  return [response, (await response.json().catch(() => null)) as Reply | null];
}

/**
 * Posts one batch, retrying what may pass until the deadline. Every record has an id, so a repeat is harmless.
 * Returns the service's reply, or the reason why there is none.
 */
export async function upload(to: Destination, json: Bytes): Promise<BatchReply | string> {
  const body = await new Response(new Response(json).body!.pipeThrough(new CompressionStream("gzip"))).arrayBuffer();
  const deadline = Date.now() + to.timeout;
  for (let tries = 1; ; tries++) {
    let reason: string;
    let wait = 100 * 2 ** tries * (0.5 + Math.random() / 2);
    const control = new AbortController();
    try {
      const answer = await within(deadline - Date.now(), attempt(to, body, control.signal));
      if (!answer) {
        control.abort();
        return `the service did not answer within ${to.timeout} ms`;
      }
      const [{ status, headers }, reply] = answer;
      if ((status < 300 || status === 422) && typeof reply?.accepted === "number" && Array.isArray(reply.rejected)) {
        return reply as BatchReply;
      }
      reason = `the service answered ${status}: ${reply?.error?.message ?? "not a ctxtrail reply; check the URL"}`;
      if (status < 500 && status !== 408 && status !== 429) return reason;
      const after = headers.get("retry-after") ?? "";
      wait = Math.max(wait, Number(after) * 1000 || Date.parse(after) - Date.now() || 0);
    } catch (error) {
      reason = `the service could not be reached: ${describeError(error)}`;
    }
    if (tries === ATTEMPTS || Date.now() + wait >= deadline) return reason;
    await new Promise((resolve) => setTimeout(resolve, wait));
  }
}
