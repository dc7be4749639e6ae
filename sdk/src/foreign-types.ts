// The shapes of objects that the SDK reads and other code makes: clients, frameworks, the host, the service's errors,
// and other copies of the SDK. The build never shortens a name that is declared here.
import type { BatchReply } from "./core/wire.ts";

export type AnyFunction = (...args: never[]) => unknown;

export type RecordingFetch = typeof fetch & {
  /** Leads from a `fetch` of the SDK's to the one it wraps, so that wrapping a client twice records once. */
  ctxtrail?: RecordingFetch;
  /** True of the SDK's way to the global `fetch` while it is calling that. */
  isCalling?: boolean;
};

/** What `setTimeout` gives: an object in Node and Bun, and a number elsewhere. */
export interface HostTimer {
  unref?(): void;
}

/** A client of `openai` or `@anthropic-ai/sdk`, or an object that has some of their members. */
export interface ModelClient extends Record<string | symbol, unknown> {
  fetch?: RecordingFetch;
  withOptions?(options: { fetch: typeof fetch }): unknown;
  chat?: unknown;
  messages?: unknown;
  responses?: unknown;
}

/** The second argument that a framework such as the AI SDK gives to a tool. */
export interface ToolContext {
  toolCallId?: string;
}

export interface HostGlobals {
  process?: { env: Record<string, string | undefined> };
  Deno?: { unrefTimer(timer: unknown): void };
  /** The snapshot entry's `record` sets this, so that it sees calls to `trace.tool` without a second wrapper. */
  ctxtrail?: (name: string, tool: AnyFunction) => AnyFunction;
}

/** The JSON that answers an upload. A proxy or a wrong URL can answer with anything, so no field is certain. */
export interface UploadReply extends Partial<BatchReply> {
  error?: { message?: string };
}
