/** A failure that the user can fix. It is printed as one message, with no stack. */
export class UserError extends Error {}

/** Aborted when the user stops this process, or when it exits. */
export function interruption(): AbortController {
  const stop = new AbortController();
  for (const event of ["SIGINT", "SIGTERM", "SIGHUP", "exit"]) process.on(event, () => stop.abort());
  return stop;
}

/** Captured text as one line that cannot send codes to a terminal. */
export const inert = (text: string): string =>
  text.replaceAll(/[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu, (character) =>
    character === "\n" ? "\\n" : `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
