// The public types of the main entry.

/** A service binding, or a function like `fetch`. */
export type Transport =
  | { fetch(url: string, init: never): Promise<unknown> }
  | ((url: string, init: never) => Promise<unknown>);

/** The part of a record that a text is in. */
export type Where =
  | "request"
  | "response"
  | "args_raw"
  | "result_as_returned"
  | "texts"
  | "metadata"
  | "error"
  | "comment";

/** Gives the text to upload in place of `text`. */
export type Redact = (text: string, where: Where) => string;

/** What is said of one agent: the trace's own, or a child. */
export interface AgentOptions {
  /** This agent's calls are one conversation, so a request that starts empty has lost its history. A named child does not inherit it. */
  keepsHistory?: boolean;
}

export interface TraceOptions extends AgentOptions {
  /** The service's address. Defaults to `CTXTRAIL_URL`. */
  url?: string;
  /** A key that may ingest. Defaults to `CTXTRAIL_KEY`. */
  key?: string;
  /** The trace's id. Give a conversation's id to collect many invocations in one trace. Defaults to a random one. */
  id?: string;
  agent?: string;
  /** The agent's version, such as a commit. */
  version?: string;
  /** Values to find the trace by, such as a customer's id. */
  metadata?: Record<string, unknown>;
  /** The host's way to outlive a response: `(work) => ctx.waitUntil(work)` on Workers. */
  waitUntil?: (work: Promise<unknown>) => void;
  /** A service binding to the ctxtrail Worker, or a `fetch` to upload with. */
  transport?: Transport;
  /** What `trace.fetch` calls. Defaults to the global `fetch`. */
  fetch?: typeof fetch;
  /** Decides which POSTs are recorded. `byDefault` is what the built-in rule says. */
  isModelCall?: (url: URL, byDefault: boolean) => boolean;
  /** Milliseconds that the host and `flush` wait for a failing service, and `flush` for a silent call. Default 10,000. */
  timeout?: number;
  /** Runs on each string value before upload. If it throws, the content is withheld. */
  redact?: Redact;
  /**
   * Called for each loss, for each warning of the service's, and once in an outage when records are kept for later.
   * By default the first of each kind is a console warning.
   */
  onError?: (error: Error) => void;
}

/** A model call that was made without `fetch`. */
export interface RecordedCall {
  /** The body as sent. An object is serialised, and the step is marked `reserialized`. */
  request: string | object;
  response?: string | object;
  url?: string;
  status?: number;
  error?: unknown;
  startedAt?: Date | number;
}

/** A person's verdict. Give a score, a comment, or both. */
export interface Feedback {
  /** From -1, a thumbs-down, to 1. */
  score?: number;
  comment?: string;
  /** The step that it is about, as the service names it. Without one it is about the whole trace. */
  stepId?: string;
  /** Makes it safe to repeat: the trace keeps the first verdict with this id. */
  id?: string;
}

/** What happened to the records since the last flush. */
export interface FlushResult {
  /** Records that the service stored, also ones that an earlier flush counted as failed. */
  sent: number;
  /** Records that were lost, and records that this flush could not deliver and that are kept for later. */
  failed: number;
  /** Why records failed or lost a body. Absent when none did. */
  errors?: string[];
  /** Stalled calls and unfinished tools that were left running. Absent when there are none. */
  pending?: number;
}

export interface Trace {
  readonly id: string;
  /** A `fetch` that records model calls, for any client that takes one. */
  readonly fetch: typeof fetch;
  /** A copy of an `openai` or `@anthropic-ai/sdk` client, or of one shaped like them, that records. The original is untouched. */
  wrap<Client extends object>(this: void, client: Client): Client;
  /** `tool`, recording what it really returned, so that the service can compare that with what reached the model. */
  tool<Tool extends (...args: never[]) => unknown>(this: void, name: string, tool: Tool): Tool;
  /** Records a call that has no `fetch` to wrap. */
  record(this: void, call: RecordedCall): void;
  /** The same trace, for a sub-agent. With no name, for a concurrent branch of this agent with a mark of its own. */
  child(this: void, agent?: string, options?: AgentOptions): Trace;
  /** Names content that must stay in the context, for the whole trace. */
  tag(this: void, label: string, texts: string | readonly string[]): void;
  /** Records a person's verdict. A later request can give it through a new trace object with the same `id`. */
  feedback(this: void, feedback: Feedback): void;
  /** Labels this agent's steps from here on. Without a label, ends the mark. */
  mark(this: void, label?: string): void;
  /** Waits for the calls that are in progress, and delivers what has been recorded up to their end. Never throws. */
  flush(this: void): Promise<FlushResult>;
}
