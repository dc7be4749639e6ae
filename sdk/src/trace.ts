import { snapshot } from "./core/json.ts";
import { looksLikeModelCall } from "./core/model-call.ts";
import { redactor } from "./redact.ts";
import { createOutbox } from "./outbox.ts";
import { captureCall } from "./capture-fetch.ts";
import { uploader } from "./upload.ts";
import { wrapShaped } from "./shaped-client.ts";
import { captureTool } from "./capture-tool.ts";
import { createRecorder } from "./recorder.ts";
import { beginCall } from "./capture-record.ts";
import type { Trace, TraceOptions } from "./types.ts";
import type { StepRecord } from "./core/wire.ts";

/** Leads from a recording `fetch` to the one it wraps, so that wrapping a client twice records once. */
type RecordingFetch = typeof fetch & { ctxtrail?: typeof fetch };

interface FetchingClient extends Record<string | symbol, unknown> {
  fetch?: RecordingFetch;
  withOptions?(options: { fetch: typeof fetch }): unknown;
}

function environment(name: string): string {
  try {
    return (globalThis as unknown as { process: { env: Record<string, string> } }).process.env[name] ?? "";
  } catch {
    // Many hosts have no `process`, and Deno throws without permission to read it.
    return "";
  }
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
  const id = `${options.id ?? crypto.randomUUID()}`;
  // No header can hold other characters, and the error that `fetch` throws for one would quote the key.
  const key = (options.key ?? environment("CTXTRAIL_KEY")).replace(/[^ -~]/g, "");
  // A service binding ignores the host.
  const url = (options.url ?? environment("CTXTRAIL_URL")).trim() || (transport ? "https://ctxtrail.invalid" : "");
  const metadata = snapshot(options.metadata) as StepRecord["metadata"];

  let warnings = 0;
  const tell = async (message: string): Promise<unknown> =>
    onError ? onError(new Error(message)) : warnings++ || console.warn(message);
  // A failing error handler has nowhere left to report to.
  const warn = (reason: string): void => void tell(`ctxtrail: ${reason}`).catch(() => {});

  const upload = uploader(url.replace(/\/*$/, "/v1/steps"), key, timeout, transport);
  const recorder = createRecorder(
    createOutbox(id, upload, warn, options.redact && redactor(options.redact)),
    timeout,
    (work) => options.waitUntil?.(work),
  );
  if (!url) {
    warn("no url or CTXTRAIL_URL is set");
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
          if (own.withOptions && own.fetch)
            return own.withOptions({ fetch: capture(own.fetch.ctxtrail ?? own.fetch) }) as typeof client;
          if (own.chat ?? own.messages ?? own.responses)
            return wrapShaped(own, () => beginCall(recorder, labels(), "reserialized")) as typeof client;
          throw new Error("wrap() takes an OpenAI or Anthropic client");
        }) ?? client,
      tool: (name, tool) => captureTool(recorder, agent_name, name, tool),
      record: (call) => beginCall(recorder, labels())(call),
      child: (name) => forAgent(name ?? agent_name, name ? agent_name : parent_agent, mark),
      tag: (label, texts) =>
        recorder.guard(() => recorder.hold(recorder.add({ list: "tags", record: { label, texts: [texts].flat() } }))),
      mark: (label) => void (mark = label),
      flush: () => recorder.flush(),
    };
  }
  return forAgent(options.agent);
}
