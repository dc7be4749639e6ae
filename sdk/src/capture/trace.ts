import { jsonCopy } from "../core/json.ts";
import type { RecordList, StepRecord } from "../core/wire.ts";
import type { WireFields } from "../delivery/entry.ts";
import type { ModelClient } from "../foreign-types.ts";
import type { Trace, TraceOptions } from "../types.ts";
import { followGlobalFetch } from "./global-fetch.ts";
import { createRecorder } from "./recorder.ts";
import { recordingFetch } from "./recording-fetch.ts";
import { beginReportedCall } from "./reported-call.ts";
import { wrapShapedClient } from "./shaped-client.ts";
import { recordingTool } from "./tool.ts";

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
  const id = `${options.id ?? crypto.randomUUID()}`;
  const metadata = jsonCopy(options.metadata) as StepRecord["metadata"];
  const recorder = createRecorder(id, options);
  const innerFetch = options.fetch ?? followGlobalFetch();

  /** Queues a record that is whole as soon as it is made. Making it may throw, since it reads what the caller gave. */
  const deliver = (listName: RecordList, makeFields: () => WireFields): void =>
    recorder.tryCapture(() => recorder.keepHostAlive(recorder.deliverEntry({ listName, wireFields: makeFields() })));

  /** The trace as one agent uses it. Each has its own mark, and all share the recorder. */
  function traceFor(agent: string | undefined, keepsHistory?: boolean, parentAgent?: string, mark?: string): Trace {
    const currentLabels = (): Partial<StepRecord> => ({
      agent_name: agent,
      agent_version: options.version,
      parent_agent: parentAgent,
      mark,
      keeps_history: keepsHistory || undefined,
      metadata,
    });

    function wrapClient(client: ModelClient): unknown {
      if (client.withOptions && client.fetch) {
        const inner = client.fetch.ctxtrail ?? client.fetch;
        return client.withOptions({ fetch: recordingFetch(recorder, currentLabels, options, inner) });
      }
      if (client.chat ?? client.messages ?? client.responses) {
        return wrapShapedClient(client, () => beginReportedCall(recorder, currentLabels(), "reserialized"));
      }
      throw new Error("wrap() takes an OpenAI or Anthropic client");
    }

    return {
      id,
      fetch: recordingFetch(recorder, currentLabels, options, innerFetch),
      wrap: (client) => recorder.tryCapture(() => wrapClient(client as ModelClient) as typeof client) ?? client,
      tool: (name, tool) => recordingTool(recorder, agent, name, tool),
      record: (call) => beginReportedCall(recorder, currentLabels())(call),
      child: (name, agentOptions) =>
        name
          ? traceFor(name, agentOptions?.keepsHistory, agent, mark)
          : traceFor(agent, agentOptions?.keepsHistory ?? keepsHistory, parentAgent, mark),
      tag: (label, texts) => deliver("tags", () => ({ label, texts: [texts].flat() })),
      feedback(given) {
        const { id: givenId, stepId, ...verdict } = { ...given };
        deliver("feedback", () => ({
          step_id: stepId,
          ...verdict,
          ...recorder.stampRecord("id"),
          ...(givenId && { id: givenId }),
        }));
      },
      mark(label) {
        mark = label;
      },
      flush: recorder.flush,
    };
  }

  return traceFor(options.agent, options.keepsHistory);
}
