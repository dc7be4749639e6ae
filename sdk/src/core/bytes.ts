export type Bytes = Uint8Array<ArrayBuffer>;

export const isText = (value: unknown): value is string => typeof value === "string";

export const toBytes = (data: string | Bytes): Bytes => (isText(data) ? new TextEncoder().encode(data) : data);

/** Throws unless the bytes are UTF-8. A byte order mark is kept, so that the text encodes to the same bytes. */
export const toText = (data: string | Uint8Array): string =>
  isText(data) ? data : new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(data);

export const readAll = async (body: { arrayBuffer(): Promise<ArrayBuffer> }): Promise<Bytes> =>
  new Uint8Array(await body.arrayBuffer());

/** The digest in hexadecimal. */
export async function sha256(bytes: Bytes): Promise<string> {
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));
  return Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** A body as a field of a record: `name` if it is text, and `name_base64` if not. */
export function bodyField(name: string, body: string | Bytes): object {
  try {
    return { [name]: toText(body) };
  } catch {
    return { [`${name}_base64`]: btoa(Array.from(body as Bytes, (byte) => String.fromCharCode(byte)).join("")) };
  }
}
