import { describeError, isOpaque, OPAQUE, snapshot } from "./core/json.ts";
import type { Recorder } from "./recorder.ts";
import type { ToolCallRecord } from "./core/wire.ts";
import { LINGER_MS } from "./limits.ts";

/** A function that behaves as `tool` does, and records what it was given and what it returned or threw. */
export function captureTool<Tool extends (...args: never[]) => unknown>(
  recorder: Recorder,
  agent_name: string | undefined,
  tool_name: string,
  tool: Tool,
): Tool {
  function begin(args: unknown[]): (outcome: () => Partial<ToolCallRecord>) => void {
    const call = {
      ...recorder.stamp("id"),
      agent_name,
      tool_name,
      tool_call_id: (args[1] as { toolCallId?: string } | undefined)?.toolCallId,
      // What follows an object of arguments is a framework's context, which can hold the history or secrets.
      args_raw: snapshot(args.length < 2 || typeof args[0] === "object" ? args[0] : args),
    };
    let done!: (delivered: unknown) => void;
    // A flush counts a running tool and does not wait for it, since the tool itself may be flushing.
    const running = { at: 0, drain() {}, done: new Promise((resolve) => (done = resolve)) };
    recorder.open.add(running);
    recorder.hold(running.done);
    return (outcome) => {
      recorder.open.delete(running);
      done(
        recorder.guard(() =>
          recorder.add({ list: "tool_calls", record: { ...call, ...outcome(), ended_at: Date.now() } }, LINGER_MS),
        ),
      );
    };
  }

  // A proxy keeps the function's name, arity and properties: openai's runTools names the tool after it.
  return new Proxy(tool, {
    apply(_tool, self, args: never[]) {
      const finish = recorder.guard(() => begin(args));
      const threw = (error: unknown): void => finish?.(() => ({ error: describeError(error) }));
      const returned = (value: unknown): void =>
        finish?.(() => (isOpaque(value) ? { result_omitted: OPAQUE } : { result_as_returned: snapshot(value) }));
      try {
        // Set while a test records a snapshot, so that a tool needs no second wrapper.
        const host = globalThis as { ctxtrail?: (name: string, tool: Tool) => Tool };
        const result = (host.ctxtrail?.(tool_name, tool) ?? tool).apply(self, args);
        // A subclass can do work when it is awaited: openai's uses up the response. Under Jest there are two classes.
        if ((result as object | undefined)?.constructor?.name === "Promise")
          (result as Promise<unknown>).then(returned, threw);
        else returned(result);
        return result;
      } catch (error) {
        threw(error);
        throw error;
      }
    },
  });
}
