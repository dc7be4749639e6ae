// Records a client that is shaped like OpenAI's or Anthropic's, and has no `fetch` to replace.
import { toJson } from "../core/json.ts";
import type { Outcome } from "../core/wire.ts";
import type { ModelClient } from "../foreign-types.ts";
import type { ReportCall } from "./reported-call.ts";

type Method = (...args: unknown[]) => unknown;

/** What `create` gives: a reply, a stream of events, or a promise of either. */
type Reply = Partial<AsyncIterable<unknown>>;

/** The paths that lead to a `create` method, with their keys joined: `chat.completions` is `chatcompletions`. */
const PATH_TO_CREATE = /^(chat(completions)?|messages|responses)$/;

/** Makes `stream` record the events that its reader takes, written as an event stream. */
function tapStream(stream: AsyncIterable<unknown>, request: string, report: ReportCall): void {
  const original = { [Symbol.asyncIterator]: stream[Symbol.asyncIterator].bind(stream) };
  stream[Symbol.asyncIterator] = async function* () {
    let response = "";
    // A reader that leaves its loop early reaches only the `finally`.
    let outcome: Outcome = "aborted";
    let error: unknown;
    try {
      for await (const event of original) {
        response += `data: ${toJson(event)}\n\n`;
        yield event;
      }
      outcome = "complete";
    } catch (thrown) {
      outcome = "failed";
      error = thrown;
      throw thrown;
    } finally {
      report({ request, response, error }, outcome);
    }
  };
}

async function recordReply(result: Reply, request: string, report: ReportCall): Promise<void> {
  // Only a promise is awaited, because a stream that is given at once has to be tapped before the caller reads it.
  const reply = (result as Partial<Promise<Reply>>).then ? await (result as Promise<Reply>) : result;
  if (!reply[Symbol.asyncIterator]) return report({ request, response: reply });
  // The request is sent ahead, since the stream may never be read.
  report({ request }, null);
  tapStream(reply as AsyncIterable<unknown>, request, report);
}

/** A view of `client`, or of its member at `path`, in which the `create` and `compact` methods record. */
export function wrapShapedClient(client: ModelClient, beginCall: () => ReportCall, path = ""): object {
  function callAndRecord(method: Method, args: unknown[]): unknown {
    const request = toJson(args[0]);
    const report = beginCall();
    const result = method.apply(client, args);
    recordReply(result as Reply, request, report).catch((error?: { status?: number }) => {
      const isAborted = (args[1] as RequestInit | undefined)?.signal?.aborted;
      report({ request, error, status: error?.status }, isAborted ? "aborted" : undefined);
    });
    return result;
  }

  // The target is a stand-in, because a proxy of a frozen object may not give other values than the object's.
  return new Proxy(Object.create(client) as object, {
    set(_target, key, value) {
      client[key] = value;
      return true;
    },
    get(_target, key) {
      const value = client[key];
      const pathToValue = path + String(key);
      if (value && PATH_TO_CREATE.test(pathToValue))
        return wrapShapedClient(value as ModelClient, beginCall, pathToValue);
      if (value && path && (key === "create" || key === "compact")) {
        return (...args: unknown[]) => callAndRecord(value as Method, args);
      }
      // A method that reads a private field would fail on the proxy.
      return (value as Method | undefined)?.bind?.(client) ?? value;
    },
  });
}
