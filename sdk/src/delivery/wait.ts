import type { HostGlobals, HostTimer } from "../foreign-types.ts";

/** Waits for `promise`, but no longer than `ms`, and leaves no timer behind. With no promise, waits for all of `ms`. */
export function waitAtMost<T>(ms: number, promise?: Promise<T>): Promise<T | void> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(resolve, ms);
    promise?.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

/** Keeps a timer from holding the process open. */
export function letProcessExit(timer: unknown): void {
  if (typeof timer === "number") (globalThis as HostGlobals).Deno?.unrefTimer(timer);
  else (timer as HostTimer).unref?.();
}
