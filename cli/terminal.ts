/** A failure that the user can fix. It is printed as one message, with no stack. */
export class UserError extends Error {}

/** Captured text as one line that cannot send codes to a terminal. */
export const inert = (text: string): string =>
  text.replaceAll(/[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu, (character) =>
    character === "\n" ? "\\n" : `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
