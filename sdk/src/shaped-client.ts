import type { BeginCall } from "./capture-record.ts";
import { toJson } from "./core/json.ts";
import type { Outcome } from "./core/wire.ts";

type Fields = Record<string | symbol, unknown>;
type Method = (...args: unknown[]) => unknown;

/** Records the `create` calls of a client that has no `fetch` to replace. */
export function wrapShaped(client: Fields, begin: BeginCall, path = ""): object {
  function create(...args: unknown[]): unknown {
    const request = toJson(args[0]);
    const record = begin();
    const result = (client.create as Method)(...args);

    async function watch(reply: Fields): Promise<void> {
      // A stream that is given at once has to be tapped before the caller reads it.
      if (reply.then) reply = await (reply as unknown as Promise<Fields>);
      const iterate = reply[Symbol.asyncIterator] as Method | undefined;
      if (!iterate) return record({ request, response: reply });
      // The stream may never be read.
      record({ request }, null);
      reply[Symbol.asyncIterator] = async function* () {
        let response = "";
        let outcome: Outcome = "aborted";
        let error: unknown;
        try {
          for await (const event of { [Symbol.asyncIterator]: iterate.bind(reply) } as AsyncIterable<unknown>) {
            response += `data: ${toJson(event)}\n\n`;
            yield event;
          }
          outcome = "complete";
        } catch (thrown) {
          outcome = "failed";
          throw (error = thrown);
        } finally {
          record({ request, response, error }, outcome);
        }
      };
    }
    watch(result as Fields).catch((error?: Response) =>
      record(
        { request, error, status: error?.status },
        (args[1] as RequestInit | undefined)?.signal?.aborted ? "aborted" : undefined,
      ),
    );
    return result;
  }

  // The target is a stand-in, because a proxy of a frozen object may not give other values.
  return new Proxy(Object.create(client) as object, {
    set: (_target, key, value) => ((client[key] = value), true),
    get(_target, key) {
      const value = client[key];
      const at = path + String(key);
      if (value && /^(chat(completions)?|messages|responses)$/.test(at)) return wrapShaped(value as Fields, begin, at);
      return path && key === "create" ? create : ((value as Method | undefined)?.bind?.(client) ?? value);
    },
  });
}
