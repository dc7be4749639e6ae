import { type Bytes, isText, readAll } from "../core/bytes.ts";

export type FetchInput = Parameters<typeof fetch>[0];

export interface RequestCopy {
  /** What to call `fetch` with. It is the caller's own, unless the body is a stream that had to be split. */
  initToSend: RequestInit | undefined;
  /** The body to record. It is undefined if it could not be read, and `onError` has then been called. */
  copiedBody: string | Promise<Bytes | void>;
}

/** Copies the body of a call to `fetch` without using it up. Throws for a body that can be read only once. */
export function copyRequest(
  input: FetchInput,
  init: RequestInit | undefined,
  onError: (error: unknown) => void,
): RequestCopy {
  let initToSend = init;
  let body = init?.body;
  if (init instanceof Request) {
    // A Request can stand in for `init`, as when a Worker relays one to another URL.
    body = init.clone().body;
  } else if (!body && input instanceof Request) {
    body = input.clone().body;
  } else if (Symbol.asyncIterator in Object(body)) {
    // An iterable that is not a web stream throws here, and the call goes unrecorded.
    const [toSend, toRecord] = (body as ReadableStream).tee();
    initToSend = { ...init, body: toSend };
    body = toRecord;
  }
  return { initToSend, copiedBody: isText(body) ? body : readAll(new Response(body)).catch(onError) };
}
