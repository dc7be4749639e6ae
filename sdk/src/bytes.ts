export type Bytes = Uint8Array<ArrayBuffer>;

export const toBytes = (data: string | Bytes): Bytes =>
  typeof data === "string" ? new TextEncoder().encode(data) : data;

/** Throws unless the bytes are UTF-8. A byte order mark is kept, so that the text encodes to the same bytes. */
export const toText = (bytes: Uint8Array): string =>
  new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);

export function join(parts: Uint8Array[]): Bytes {
  const whole = new Uint8Array(parts.reduce((sum, part) => sum + part.length, 0));
  let at = 0;
  for (const part of parts) {
    whole.set(part, at);
    at += part.length;
  }
  return whole;
}

export const hex = (bytes: Uint8Array): string =>
  Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");

export const sha256 = async (bytes: Bytes): Promise<string> =>
  hex(new Uint8Array(await crypto.subtle.digest("SHA-256", bytes)));

export const randomId = (length = 8): string => hex(crypto.getRandomValues(new Uint8Array(length)));

/** A body as a field of a record: `name` if it is text, and `name_base64` if not. */
export function bodyField(name: "request" | "response", body: string | Bytes): Record<string, string> {
  try {
    return { [name]: typeof body === "string" ? body : toText(body) };
  } catch {
    return { [`${name}_base64`]: btoa(Array.from(body as Bytes, (byte) => String.fromCharCode(byte)).join("")) };
  }
}
