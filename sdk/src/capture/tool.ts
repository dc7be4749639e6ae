import { describeError, isOpaque, jsonCopy, OMITTED_AS_OPAQUE } from "../core/json.ts";
import type { ToolCallRecord } from "../core/wire.ts";
import { deferred } from "../delivery/deferred.ts";
import type { AnyFunction, HostGlobals, ToolContext } from "../foreign-types.ts";
import type { OpenCall, Recorder } from "./recorder.ts";

/** Records how a run ended. It takes a function, because reading a result or an error can throw. */
type EndRun = (readEnding: () => Partial<ToolCallRecord>) => void;

function beginRun(recorder: Recorder, agent: string | undefined, name: string, args: unknown[]): EndRun {
  const startFields = {
    ...recorder.stampRecord("id"),
    agent_name: agent,
    tool_name: name,
    tool_call_id: (args[1] as ToolContext | undefined)?.toolCallId,
    // What follows an object of arguments is a framework's context, which can hold the history or secrets.
    args_raw: jsonCopy(args.length < 2 || typeof args[0] === "object" ? args[0] : args),
  };
  const delivery = deferred<unknown>();
  // The tool itself may be flushing, so a flush must count it without waiting. It therefore looks silent for ever.
  const run: OpenCall = { lastActivityAt: 0, whenQueued: delivery.promise };
  recorder.openCalls.add(run);
  recorder.keepHostAlive(delivery.promise);

  return (readEnding) => {
    recorder.openCalls.delete(run);
    const delivered = recorder.tryCapture(() => {
      const wireFields = { ...startFields, ...readEnding(), ended_at: Date.now() };
      return recorder.deliverEntry({ listName: "tool_calls", wireFields });
    });
    delivery.resolve(delivered);
  };
}

/**
 * A subclass of Promise can do work when it is awaited: openai's uses up the response. The class is known by its name,
 * because under Jest there are two of them.
 */
const isPlainPromise = (value: unknown): value is Promise<unknown> =>
  (value as object | undefined)?.constructor?.name === "Promise";

/** A function that behaves as `tool` does, and records what it was given and what it returned or threw. */
export function recordingTool<Tool extends AnyFunction>(
  recorder: Recorder,
  agent: string | undefined,
  name: string,
  tool: Tool,
): Tool {
  // A proxy keeps the function's name, arity and properties: openai's runTools names the tool after it.
  return new Proxy(tool, {
    apply(_tool, self, args: never[]) {
      const endRun = recorder.tryCapture(() => beginRun(recorder, agent, name, args));
      const threw = (error: unknown): void => endRun?.(() => ({ error: describeError(error) }));
      const returned = (value: unknown): void =>
        endRun?.(() =>
          isOpaque(value) ? { result_omitted: OMITTED_AS_OPAQUE } : { result_as_returned: jsonCopy(value) },
        );
      try {
        const toolToRun = (globalThis as HostGlobals).ctxtrail?.(name, tool) ?? tool;
        const result = toolToRun.apply(self, args);
        if (isPlainPromise(result)) result.then(returned, threw);
        else returned(result);
        return result;
      } catch (error) {
        threw(error);
        throw error;
      }
    },
  });
}
