import type { Trace } from "../types.ts";
import { fetchThrough } from "./fetch-through.ts";

interface HttpRequest {
  method: string;
  protocol: string;
  hostname: string;
  port?: number;
  path: string;
  body?: unknown;
}

interface HttpResponse {
  statusCode: number;
  headers: Record<string, string | undefined>;
  /** A Node stream, or a web stream where the client is built on `fetch`. */
  body?: unknown;
}

/** The AWS SDK's transport. It is given each attempt, already signed. */
interface Handler {
  handle(request: HttpRequest, options?: { abortSignal?: AbortSignal }): Promise<{ response: HttpResponse }>;
  /** Leads from a recording handler to the one it wraps, so that wrapping a client twice records once. */
  ctxtrail?: Handler;
}

type NodeStream = AsyncIterable<Uint8Array> & { destroy(): void };

/** Reads nothing until it is read itself, so that the stream is untouched if the call is not recorded. */
function webStream(source: NodeStream): ReadableStream<Uint8Array> {
  const chunks = source[Symbol.asyncIterator]();
  return new ReadableStream(
    {
      async pull(controller) {
        const { done, value } = await chunks.next();
        if (done) controller.close();
        else controller.enqueue(value);
      },
      cancel: () => source.destroy(),
    },
    { highWaterMark: 0 },
  );
}

function asResponse({ statusCode: status, headers: given, body }: HttpResponse): Response {
  const headers = new Headers();
  try {
    if (given["content-type"]) headers.set("content-type", given["content-type"]);
    if (given["x-amzn-requestid"]) headers.set("x-request-id", given["x-amzn-requestid"]);
    return new Response(body instanceof ReadableStream ? body : webStream(body as NodeStream), { status, headers });
  } catch {
    // No Response can hold this body or status. The step is stored without the body, which stays the caller's.
    return { status, headers } as Response;
  }
}

function recordingHandler(trace: Trace, inner: Handler): Handler {
  const handle: Handler["handle"] = async (request, options) => {
    const { method, protocol, hostname, port, path, body } = request;
    // A two-way audio stream has no request to keep.
    if (Symbol.asyncIterator in Object(body)) return inner.handle(request, options);

    let result!: { response: HttpResponse };
    let untapped: Response | undefined;
    const send = fetchThrough(trace, async () => {
      result = await inner.handle(request, options);
      untapped = asResponse(result.response);
      return untapped;
    });
    const url = `${protocol}//${hostname}${port ? `:${port}` : ""}${path}`;
    const response = await send(url, { method, body: body as BodyInit, signal: options?.abortSignal });
    // A tap has taken over the body, so the client must read the tap's. It accepts a web stream in Node too.
    if (response !== untapped) result.response.body = response.body;
    return result;
  };

  const overrides: Partial<Handler> = { handle, ctxtrail: inner };
  return new Proxy(inner, {
    get(_inner, key) {
      const value: unknown = Reflect.get(Object.hasOwn(overrides, key) ? overrides : inner, key);
      return typeof value === "function" ? value.bind(inner) : value;
    },
  });
}

/**
 * A copy of a Bedrock runtime client that records into `trace`. It shares the original's connections and middleware.
 *
 * @example
 * const bedrock = wrapBedrock(trace, new BedrockRuntimeClient());
 * await bedrock.send(new ConverseCommand({ modelId, messages }));
 */
export function wrapBedrock<Client extends { config: { requestHandler: object } }>(
  trace: Trace,
  client: Client,
): Client {
  const handler = client?.config?.requestHandler as Handler | undefined;
  if (typeof handler?.handle !== "function") {
    console.warn("ctxtrail: wrapBedrock() takes a client of the AWS SDK v3, so this one is not recorded");
    return client;
  }
  return Object.assign(Object.create(Object.getPrototypeOf(client)) as Client, client, {
    config: { ...client.config, requestHandler: recordingHandler(trace, handler.ctxtrail ?? handler) },
    // With `cacheMiddleware`, these hold on to the handler of whichever copy was used first.
    handlers: undefined,
  });
}
