/**
 * The text of a user's file. Windows PowerShell's `>` writes UTF-16, with a byte order mark, and any other file is UTF-8.
 * Throws a TypeError if the bytes are not that.
 */
export const fileText = (bytes: Uint8Array): string =>
  new TextDecoder(bytes[0] === 0xff && bytes[1] === 0xfe ? "utf-16le" : "utf-8", {
    fatal: true,
    ignoreBOM: false,
  }).decode(bytes);
