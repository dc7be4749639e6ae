// Reads the files that a user names. Imports, snapshots, prices and wrangler.toml are all read the same way.
import { constants } from "node:buffer";
import { readFileSync } from "node:fs";
import { getSystemErrorMap } from "node:util";
import { gunzipSync } from "node:zlib";
import { fileText } from "../sdk/src/core/file-text.ts";
import { UserError } from "./terminal.ts";

/** Node's own message does not always name the file. */
export function fileError(error: unknown, what: string): unknown {
  const reason = getSystemErrorMap().get((error as NodeJS.ErrnoException).errno ?? 0)?.[1];
  return reason ? new UserError(`${what}: ${reason}.`) : error;
}

/** Gzip is known by its first two bytes. Standard input has no name, and a browser may unzip a file and keep its name. */
export const unzipped = (bytes: Uint8Array): Uint8Array =>
  bytes[0] === 0x1f && bytes[1] === 0x8b ? gunzipSync(bytes) : bytes;

function contentFault({ code = "", message }: NodeJS.ErrnoException): string | undefined {
  if (code === "ERR_ENCODING_INVALID_ENCODED_DATA")
    return "It is not UTF-8 text. Save it as UTF-8, or unpack it if it is an archive other than gzip.";
  if (code.startsWith("Z_")) return `It cannot be unzipped (${message}).`;
  if (!/TOO_(LARGE|LONG)$/.test(code)) return undefined;
  return `It is over ${Math.floor(constants.MAX_STRING_LENGTH / 2 ** 20)} MB. Split it into several files.`;
}

/** The error to show when `path` could not be read, unzipped or decoded. */
export function readError(error: unknown, path: string): unknown {
  const fault = contentFault(error as NodeJS.ErrnoException);
  return fault ? new UserError(`${path}: ${fault}`) : fileError(error, `${path} cannot be read`);
}

export function readTextFile(path: string): string {
  try {
    return fileText(unzipped(readFileSync(path)));
  } catch (error) {
    throw readError(error, path);
  }
}

export function readJsonFile(path: string): unknown {
  const text = readTextFile(path);
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new UserError(`${path} is not JSON: ${(error as SyntaxError).message}`);
  }
}
