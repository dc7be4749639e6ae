import { type Bytes, isText } from "./bytes.ts";
import { captureCall } from "./capture-fetch.ts";
import { captureTool } from "./capture-tool.ts";
import { asText, describeError, isOpaque, OPAQUE, snapshot } from "./json.ts";
import { looksLikeModelCall, publicUrl } from "./model-call.ts";
import { createOutbox } from "./outbox.ts";
import { createRecorder, type Recorder } from "./recorder.ts";
import { requestBody } from "./request-body.ts";
import type { RecordedCall, Trace, TraceOptions } from "./types.ts";
import { uploader } from "./upload.ts";
import type { StepRecord } from "./wire.ts";

/** Leads from a recording `fetch` to the one it wraps, so that wrapping a client twice records once. */
type RecordingFetch = typeof fetch & { ctxtrail?: typeof fetch };

interface FetchingClient {
  fetch: RecordingFetch;
  withOptions(options: { fetch: typeof fetch }): unknown;
}

function environment(name: string): string {
  try {
    return (globalThis as unknown as { process: { env: Record<string, string> } }).process.env[name] ?? "";
  } catch {
    // Many hosts have no `process`, and Deno throws without permission to read it.
    return "";
  }
}

function record(recorder: Recorder, labels: Partial<StepRecord>, call: RecordedCall): void {
  const { request, response, url, status, error, startedAt } = call;
  const step: Partial<StepRecord> = {
    ...recorder.stamp("step_id"),
    ...labels,
    ...(startedAt && { started_at: +startedAt, ended_at: Date.now() }),
    url: url && publicUrl(new URL(url)),
    status,
    fidelity: isText(request) || request instanceof Uint8Array ? "wire" : "reserialized",
    ...(error != null && { outcome: "failed", error: describeError(error) }),
  };
  const copy = (body: unknown): string | Bytes => (body instanceof Uint8Array ? new Uint8Array(body) : asText(body));
  if (isOpaque(response) && !(response instanceof Uint8Array)) step.response_omitted = OPAQUE;
  const bodies = {
    request: requestBody(copy(request)),
    response: response == null || step.response_omitted ? undefined : copy(response),
  };
  recorder.hold(recorder.add({ list: "steps", record: step, ...bodies }));
}

/**
 * Starts a trace, or joins the one named by `id`. Make one for each request that your agent serves.
 *
 * @example
 * const trace = startTrace({ agent: "support", id: conversationId });
 * const openai = trace.wrap(new OpenAI());
 * const lookup = trace.tool("lookup", lookupOrder);
 * // … run the agent …
 * await trace.flush();
 */
export function startTrace(options: TraceOptions = {}): Trace {
  const { transport, timeout = 10_000, onError } = options;
  const id = String(options.id ?? crypto.randomUUID());
  const key = (options.key ?? environment("CTXTRAIL_KEY")).trim();
  // A service binding ignores the host.
  const url = (options.url ?? environment("CTXTRAIL_URL")).trim() || (transport ? "https://ctxtrail.invalid" : "");
  const metadata = snapshot(options.metadata) as StepRecord["metadata"];

  let warnings = 0;
  async function tell(message: string): Promise<void> {
    // oxlint-disable-next-line typescript/await-thenable -- a handler may be async, and then reject
    if (onError) await onError(new Error(message));
    else if (!warnings++) console.warn(message);
  }
  // A failing error handler has nowhere left to report to.
  const warn = (reason: string): void => void tell(`ctxtrail: ${reason}`).catch(() => {});

  const upload = uploader(url.replace(/\/*$/, "/v1/steps"), key, timeout, transport);
  const recorder = createRecorder(createOutbox(id, upload, warn), timeout, (work) => options.waitUntil?.(work));
  // No header can hold such a key, and the error that `fetch` throws for it would quote the key.
  if (!url || /[^ -~]/.test(key)) {
    warn(`${url ? "the key is not ASCII" : "no url or CTXTRAIL_URL is set"}, so nothing is recorded`);
    recorder.guard = () => {};
  }

  function forAgent(agent_name: string | undefined, parent_agent?: string, mark?: string): Trace {
    const labels = (): Partial<StepRecord> => ({
      agent_name,
      agent_version: options.version,
      parent_agent,
      mark,
      metadata,
    });

    function capture(inner: typeof fetch): RecordingFetch {
      const recording: RecordingFetch = (input, init) => {
        const send = recorder.guard(() => {
          if (!/^post$/i.test(init?.method ?? (input as Request).method)) return undefined;
          const target = new URL((input as Request).url ?? input, "http://localhost");
          const byDefault = looksLikeModelCall(target, init?.body);
          return (
            (options.isModelCall?.(target, byDefault) ?? byDefault) &&
            captureCall(recorder, labels(), target, input, init)
          );
        });
        return send ? send(inner) : inner(input, init);
      };
      recording.ctxtrail = inner;
      return recording;
    }

    return {
      id,
      fetch: capture(options.fetch ?? ((input, init) => fetch(input, init))),
      wrap: (client) =>
        recorder.guard(() => {
          const own = client as FetchingClient;
          if (!own.withOptions) throw new Error("wrap() takes an OpenAI or Anthropic client");
          return own.withOptions({ fetch: capture(own.fetch.ctxtrail ?? own.fetch) }) as typeof client;
        }) ?? client,
      tool: (name, tool) => captureTool(recorder, agent_name, name, tool),
      record: (call) => recorder.guard(() => record(recorder, labels(), call)),
      child: (name) => forAgent(name ?? agent_name, name ? agent_name : parent_agent, mark),
      tag: (label, texts) =>
        recorder.guard(() => recorder.hold(recorder.add({ list: "tags", record: { label, texts: [texts].flat() } }))),
      mark: (label) => void (mark = label),
      flush: () => recorder.flush(),
    };
  }
  return forAgent(options.agent);
}
