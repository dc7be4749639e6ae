import { jsonCopy } from "../../core/json.ts";
import type { RecordedCall, Trace } from "../../types.ts";
import { startToolRun, type ToolRun } from "../tool-run.ts";
import { chatRequest, chatResponse, type Generation, type Message } from "./chat-format.ts";

type Fields = Record<string, unknown>;

/** Records a model call that has started, with how it ended. With no ending, forgets it. */
type EndCall = (ending?: Partial<RecordedCall>) => void;

interface OpenTool {
  run: ToolRun;
  callId: string | undefined;
}

/** LangChain reports no end for a stream that its reader leaves, so a long-lived handler would keep each for ever. */
const MAX_OPEN_CALLS = 1000;

/** Removes a run from `runs` and gives it, so that it ends only once. */
function take<Run>(runs: Map<string, Run>, runId: string): Run | undefined {
  const run = runs.get(runId);
  runs.delete(runId);
  return run;
}

function parseArguments(input: string): unknown {
  try {
    return JSON.parse(input);
  } catch {
    return input;
  }
}

function endingOfError(error: unknown): Partial<RecordedCall> {
  const { message, cause } = Object(error) as Fields;
  const status: unknown = [error, cause]
    .map((each) => Object(each).status ?? Object(each).$metadata?.httpStatusCode)
    .find(Boolean);
  // The provider's words tell the service whether the input was too long.
  return typeof status === "number" ? { status, response: { error: { message } } } : { error };
}

/** Records what a tool gives the model, taking it out of the ToolMessage or the LangGraph Command that holds it. */
function endTool({ run, callId }: OpenTool, output: unknown): void {
  const { lg_name, update } = Object(output) as { lg_name?: string; update?: { messages?: unknown } };
  const isCommand = lg_name === "Command";
  const message = [isCommand ? update?.messages : output]
    .flat()
    .find((each) => callId && Object(each).tool_call_id === callId) as Fields | undefined;
  if (message?.status === "error") run.threw(message.content);
  else if (message) run.returned(message.content);
  else run.returned(isCommand ? undefined : output);
}

/**
 * A callback handler for LangChain and LangGraph. It records tool runs, and model calls as `reserialized` steps.
 * Pass `modelCalls: false` where `trace.fetch` records the model, or each call is recorded twice.
 *
 * @example
 * const model = new ChatOpenAI({ configuration: { fetch: trace.fetch } });
 * await graph.invoke(input, { callbacks: [callbackHandler(trace, { modelCalls: false })] });
 */
export function callbackHandler(trace: Trace, { modelCalls = true }: { modelCalls?: boolean } = {}): object {
  const calls = new Map<string, EndCall>();
  const tools = new Map<string, OpenTool>();

  function endCall(runId: string, ending: Partial<RecordedCall> | undefined): void {
    const end = take(calls, runId);
    end?.(ending);
  }

  function startCall(runId: string, messages: Message[], extra?: Fields, metadata?: Fields): void {
    if (!modelCalls || calls.has(runId)) return;
    const request = jsonCopy(chatRequest(messages, extra?.invocation_params as Fields, metadata)) as object;
    const startedAt = Date.now();
    // A branch keeps the trace and the mark of this moment, wherever a stream is read later.
    const branch = trace.child();
    // An aborted stream may report no end either. The caller's own stop is no fault, so the step only lacks a response.
    const signal = (extra?.options as { signal?: AbortSignal } | undefined)?.signal;
    const onAbort = (): void => endCall(runId, signal?.reason?.name === "TimeoutError" ? { error: signal.reason } : {});
    signal?.addEventListener("abort", onAbort);
    calls.set(runId, (ending) => {
      signal?.removeEventListener("abort", onAbort);
      if (ending) branch.record({ request, startedAt, ...ending });
    });
    if (calls.size > MAX_OPEN_CALLS) {
      const [oldestRunId] = calls.keys();
      endCall(oldestRunId!, {});
    }
  }

  // LangChain catches and logs whatever these throw.
  return {
    // Without this, handlers wait in a queue that all requests share, and a flush can come before them.
    awaitHandlers: true,

    handleChatModelStart(
      _model: unknown,
      [messages]: [Message[]],
      runId: string,
      _parent?: string,
      extra?: Fields,
      _tags?: string[],
      metadata?: Fields,
    ): void {
      startCall(runId, messages, extra, metadata);
    },
    handleLLMStart(_model: unknown, [content]: [string], runId: string, _parent?: string, extra?: Fields): void {
      startCall(runId, [{ type: "human", content }], extra);
    },
    handleLLMEnd(
      { generations }: { generations: Generation[][] },
      runId: string,
      _parent?: string,
      _tags?: string[],
      extra?: Fields,
    ): void {
      // An answer from LangChain's own cache is no call to a model.
      endCall(runId, extra?.cached ? undefined : { response: chatResponse(generations.flat().filter(Boolean)) });
    },
    handleLLMError(error: unknown, runId: string): void {
      endCall(runId, endingOfError(error));
    },

    handleToolStart(
      tool: { id?: string[] },
      input: string,
      runId: string,
      _parent?: string,
      _tags?: string[],
      _metadata?: Fields,
      name?: string,
      callId?: string,
    ): void {
      if (tools.has(runId)) return;
      const run = startToolRun(trace, name ?? tool.id?.at(-1) ?? "tool", parseArguments(input), callId);
      tools.set(runId, { run, callId });
    },
    handleToolEnd(output: unknown, runId: string): void {
      const tool = take(tools, runId);
      if (tool) endTool(tool, output);
    },
    handleToolError(error: unknown, runId: string): void {
      const run = take(tools, runId)?.run;
      // LangGraph throws to pause for a person, or to hand over to another graph.
      if (Object(error).is_bubble_up) run?.returned(undefined);
      else run?.threw(error);
    },
  };
}
