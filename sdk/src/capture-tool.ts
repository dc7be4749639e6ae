import { describeError, snapshot, toJson } from "./json.ts";
import type { Recorder } from "./recorder.ts";
import type { ToolCallRecord } from "./wire.ts";

/** A tool's result is in the next request too. Waiting for that lets one gzip stream carry both for the price of one. */
const LINGER_MS = 1000;

/** Reading these would run a query twice or use up a stream. */
const isLazy = (value: unknown): boolean =>
  value instanceof Response || ["then", "next", "getReader"].some((key) => typeof Object(value)[key] === "function");

/** A function that behaves as `tool` does, and records what it was given and what it returned or threw. */
export function captureTool<Args extends unknown[], Result>(
  recorder: Recorder,
  agent: string | undefined,
  name: string,
  tool: (...args: Args) => Result,
): (...args: Args) => Result {
  function begin(args: Args): (outcome: () => Partial<ToolCallRecord>) => void {
    const [id, stamp] = recorder.stamp();
    // Frameworks pass their context, history included, as a second argument beside the call's id.
    const callId = (args[1] as { toolCallId?: string } | undefined)?.toolCallId;
    const args_raw = snapshot(args.length > 1 && !callId ? args : args[0]);
    const call = { ...stamp, id, agent_name: agent, tool_name: name, tool_call_id: callId, args_raw };
    let done!: (delivered?: Promise<void>) => void;
    recorder.hold(new Promise<void>((resolve) => (done = resolve)));
    return (outcome) =>
      done(
        recorder.guard(() => {
          const record = { ...call, ...outcome(), ended_at: Date.now() };
          return recorder.outbox.add({ list: "tool_calls", record, weight: toJson(record).length }, LINGER_MS);
        }),
      );
  }

  return function (this: unknown, ...args) {
    const finish = recorder.guard(() => begin(args));
    const threw = (error: unknown): void => finish?.(() => ({ error: describeError(error) }));
    const returned = (value: unknown): void =>
      finish?.(() =>
        isLazy(value)
          ? { result_omitted: { reason: "the tool returned a stream or a lazy value" } }
          : { result_as_returned: snapshot(value) },
      );
    try {
      const result = tool.apply(this, args);
      if (result instanceof Promise) result.then(returned, threw);
      else returned(result);
      return result;
    } catch (error) {
      threw(error);
      throw error;
    }
  };
}
