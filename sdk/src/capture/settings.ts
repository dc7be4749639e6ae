// The options that have a default in the environment or on the console.
import type { HostGlobals } from "../foreign-types.ts";
import type { TraceOptions } from "../types.ts";

function environment(name: string): string {
  try {
    return (globalThis as HostGlobals).process?.env[name] ?? "";
  } catch {
    // Deno throws without permission to read the environment.
    return "";
  }
}

/** The service's address, or an empty string if there is none. */
export function serviceUrl(options: TraceOptions): string {
  const url = (options.url ?? environment("CTXTRAIL_URL")).trim();
  // A service binding needs a URL, and ignores its host.
  return url || (options.transport ? "https://ctxtrail.invalid" : "");
}

/** Only printable ASCII is kept. For another character in a header, `fetch` throws an error that quotes the key. */
export function serviceKey(options: TraceOptions): string {
  return (options.key ?? environment("CTXTRAIL_KEY")).replace(/[^ -~]/g, "");
}

/**
 * Gives the function that tells `onError` of each loss. With no `onError`, it tells the console of the first of each
 * kind, so that a delay does not hide a later loss. A reason's kind is what comes before its first colon.
 */
export function createWarner({ onError }: TraceOptions): (reason: string) => void {
  const shownKinds = new Set<string | undefined>();

  // This is async so that one `catch` covers a handler that throws and a handler that rejects.
  async function tell(reason: string): Promise<void> {
    const message = `ctxtrail: ${reason}`;
    if (onError) return onError(new Error(message));
    const [kind] = reason.split(":");
    if (!shownKinds.has(kind)) console.warn(message);
    shownKinds.add(kind);
  }

  return (reason) => {
    tell(reason).catch(() => {
      // A failing error handler has nowhere left to report to.
    });
  };
}
