import { followGlobalFetch } from "../../capture/global-fetch.ts";
import type { Trace } from "../../types.ts";
import { fetchThrough } from "../fetch-through.ts";

interface GatewayBody {
  headers?: Record<string, unknown>;
  providerOptions?: { gateway?: { byok?: unknown } };
}

const SECRET_HEADER = /auth|key|token|secret|cookie/i;
const WITHHELD = "[withheld]";

/** The gateway's body repeats the call's own headers, and can carry the user's keys for other providers. */
function withoutCredentials(text: string): string {
  const body = JSON.parse(text) as GatewayBody;
  const headers = body.headers ?? {};
  const gateway = body.providerOptions?.gateway;
  const secretNames = Object.keys(headers).filter((name) => SECRET_HEADER.test(name));
  if (secretNames.length === 0 && !gateway?.byok) return text;

  for (const name of secretNames) headers[name] = WITHHELD;
  if (gateway?.byok) gateway.byok = WITHHELD;
  return JSON.stringify(body);
}

/** The call as it is recorded, if it is one to a language model. Headers are not stored, so the URL names the model. */
function asRecorded(
  input: Parameters<typeof fetch>[0],
  init?: RequestInit,
): { url: URL; init: RequestInit } | undefined {
  try {
    const model = new Headers(init?.headers).get("ai-language-model-id");
    if (!model || typeof init?.body !== "string") return undefined;
    const url = new URL(input as string | URL);
    url.pathname += `/${encodeURIComponent(model)}`;
    return { url, init: { ...init, body: withoutCredentials(init.body) } };
  } catch {
    return undefined;
  }
}

/** The way to the global `fetch`, inside a plain function. `wrap` would otherwise unwrap it, and miss a later replacement. */
function defaultInner(): typeof fetch {
  const follow = followGlobalFetch();
  return (input, init) => follow(input, init);
}

/**
 * A `fetch` for Vercel's AI Gateway that records each call with its model's id. It sends through `inner`.
 *
 * @example
 * const gateway = createGateway({ fetch: gatewayFetch(trace) });
 * await generateText({ model: gateway("openai/gpt-5"), prompt });
 */
export function gatewayFetch(trace: Trace, inner: typeof fetch = defaultInner()): typeof fetch {
  return (input, init) => {
    const recorded = asRecorded(input, init);
    if (!recorded) return fetchThrough(trace, inner)(input, init);
    // The trace sees the call as it is to be recorded, and the gateway gets it as it was made.
    const sendOriginal = fetchThrough(trace, () => inner(input, init));
    return sendOriginal(recorded.url, recorded.init);
  };
}
