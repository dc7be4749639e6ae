import { randomId } from "./bytes.ts";
import { captureFetch } from "./capture-fetch.ts";
import { captureTool } from "./capture-tool.ts";
import { describeError, snapshot, toJson } from "./json.ts";
import { looksLikeModelCall, publicUrl } from "./model-call.ts";
import { createOutbox } from "./outbox.ts";
import { createRecorder, type Recorder } from "./recorder.ts";
import { requestBody } from "./request-body.ts";
import type { RecordedCall, Trace, TraceOptions } from "./types.ts";
import type { StepRecord } from "./wire.ts";

/** Leads from a recording `fetch` to the one it wraps, so that wrapping a client twice records once. */
const INNER = Symbol.for("ctxtrail.fetch");

interface FetchingClient {
  fetch: typeof fetch & { [INNER]?: typeof fetch };
  withOptions(options: { fetch: typeof fetch }): unknown;
}

function environment(name: string): string | undefined {
  try {
    return (globalThis as { process?: { env: Record<string, string> } }).process?.env[name];
  } catch {
    // Deno throws without permission to read the environment.
    return undefined;
  }
}

function record({ outbox, stamp, hold }: Recorder, labels: Partial<StepRecord>, call: RecordedCall): void {
  const text = (body: string | object): string => (typeof body === "string" ? body : toJson(body));
  const [step_id, place] = stamp();
  const response = call.response == null ? undefined : text(call.response);
  const step: StepRecord = {
    ...place,
    ...labels,
    step_id,
    ...(call.startedAt && { started_at: +call.startedAt, ended_at: place.started_at }),
    url: call.url && publicUrl(new URL(call.url)),
    status: call.status,
    fidelity: typeof call.request === "string" ? "wire" : "reserialized",
    ...(call.error != null && { outcome: "failed", error: describeError(call.error) }),
  };
  const request = requestBody(text(call.request));
  hold(outbox.add({ list: "steps", record: step, request, response, weight: 500 + (response?.length ?? 0) }));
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
  const { transport, timeout = 10_000, isModelCall } = options;
  const id = String(options.id ?? randomId(16));
  const key = (options.key ?? environment("CTXTRAIL_KEY") ?? "").trim();
  // A service binding ignores the host.
  const url = (options.url ?? environment("CTXTRAIL_URL"))?.trim() || (transport && "https://ctxtrail.invalid");
  const metadata = options.metadata && (snapshot(options.metadata) as StepRecord["metadata"]);

  let warned = false;
  function warn(error: Error): void {
    try {
      if (options.onError) Promise.resolve(options.onError(error)).catch(() => {});
      else if (!warned) console.warn(error.message);
    } catch {
      // A failing error handler has nowhere left to report to.
    }
    warned = true;
  }

  const destination = {
    url: `${url?.replace(/\/+$/, "")}/v1/steps`,
    headers: { authorization: `Bearer ${key}`, "content-type": "application/json", "content-encoding": "gzip" },
    transport: transport ?? fetch,
    timeout,
  };
  // No header can hold such a key, and the error that `fetch` throws for it would quote the key.
  const problem = !url
    ? "no url or CTXTRAIL_URL is set"
    : /[^ -~]/.test(key) && "the key has characters that no key has";
  const outbox = createOutbox(id, destination, warn);
  const recorder = createRecorder(id, outbox, timeout, (work) => options.waitUntil?.(work));
  if (problem) {
    warn(new Error(`ctxtrail: ${problem}, so nothing is recorded`));
    recorder.guard = () => undefined;
  }

  const picks = (target: URL, body: unknown): boolean => {
    const byDefault = looksLikeModelCall(target, body);
    return isModelCall?.(target, byDefault) ?? byDefault;
  };

  function forAgent(agent: string | undefined, parent?: string, mark?: string): Trace {
    const labels = (): Partial<StepRecord> => ({
      agent_name: agent,
      agent_version: options.version,
      parent_agent: parent,
      mark,
      metadata,
    });
    const capture = (inner: typeof fetch): typeof fetch =>
      Object.assign(captureFetch(recorder, labels, picks, inner), { [INNER]: inner });

    return {
      id,
      fetch: capture(options.fetch ?? ((input, init) => fetch(input, init))),
      wrap: (client) =>
        recorder.guard(() => {
          const own = client as FetchingClient;
          if (!own.withOptions) throw new Error("wrap() takes an OpenAI or Anthropic client; give others trace.fetch");
          return own.withOptions({ fetch: capture(own.fetch[INNER] ?? own.fetch) }) as typeof client;
        }) ?? client,
      tool: (name, tool) =>
        // Frameworks read a function's name, arity and properties: openai's runTools names the tool after it.
        Object.defineProperties(captureTool(recorder, agent, name, tool), {
          ...Object.getOwnPropertyDescriptors({ ...tool }),
          name: { value: tool.name },
          length: { value: tool.length },
        }) as typeof tool,
      record: (call) => recorder.guard(() => record(recorder, labels(), call)),
      child: (name) => forAgent(name, agent, mark),
      tag: (label, texts) =>
        recorder.guard(() => {
          const tag = { trace_id: id, label, texts: snapshot([texts].flat()) as string[] };
          recorder.hold(outbox.add({ list: "tags", record: tag, weight: toJson(tag).length }));
        }),
      mark: (label) => void (mark = label),
      flush: () => recorder.flush(),
    };
  }
  return forAgent(options.agent);
}
