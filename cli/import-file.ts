// Turns a file into posts. The readers are the service's own, but only Node can open SQLite.
import { constants } from "node:buffer";
import { readFile } from "node:fs/promises";
import type { DatabaseSync } from "node:sqlite";
import { buffer } from "node:stream/consumers";
import { gunzipSync } from "node:zlib";
import { ServiceError } from "../worker/errors.ts";
import { type ImportFile, isSqlite, readCtraceImport, readImport } from "../worker/ingest/readers/index.ts";
import { fileError } from "./files.ts";
import { UserError } from "./terminal.ts";

/** Fewer than a post can hold, so that the progress bar moves and a retry repeats little. */
const POST_RECORDS = 200;

function openDatabase(path: string): DatabaseSync {
  // Node 22 warns that the module is experimental as it loads, which is nothing that the user can act on.
  const emitWarning = process.emitWarning.bind(process);
  process.emitWarning = () => {};
  const sqlite = process.getBuiltinModule("node:sqlite");
  process.emitWarning = emitWarning;
  return new sqlite.DatabaseSync(path, { readOnly: true });
}

function readCtraceFile(path: string): ImportFile<"ctrace"> {
  if (path === "-") throw new UserError("A .ctrace cannot be read from standard input. Name the file.");
  const database = openDatabase(path);
  try {
    // One snapshot, even of a file that an agent is still writing.
    database.exec("BEGIN");
    return readCtraceImport((sql, ...values) => database.prepare(sql).all(...values), POST_RECORDS);
  } finally {
    database.close();
  }
}

/** Windows PowerShell's `>` writes UTF-16, with a byte order mark. */
const decode = (bytes: Uint8Array): string =>
  new TextDecoder(bytes[0] === 0xff && bytes[1] === 0xfe ? "utf-16le" : "utf-8", { fatal: true }).decode(bytes);

function reasonFor({ code = "", message }: NodeJS.ErrnoException): string | undefined {
  if (code === "ERR_SQLITE_ERROR") return `It is not a .ctrace that can be read (${message}).`;
  if (code === "ERR_ENCODING_INVALID_ENCODED_DATA") return "It is not UTF-8 text. Save it as UTF-8.";
  if (code.startsWith("Z_")) return `It cannot be unzipped (${message}).`;
  if (!/TOO_(LARGE|LONG)$/.test(code)) return undefined;
  return `It is over ${Math.floor(constants.MAX_STRING_LENGTH / 2 ** 20)} MB. Split it into several files.`;
}

export async function readImportFile(path: string): Promise<ImportFile<string>> {
  try {
    const bytes: Uint8Array = await (path === "-" ? buffer(process.stdin) : readFile(path));
    if (isSqlite(bytes)) return readCtraceFile(path);
    return readImport(decode(path.endsWith(".gz") ? gunzipSync(bytes) : bytes), POST_RECORDS);
  } catch (error) {
    const reason = error instanceof ServiceError ? error.message : reasonFor(error as NodeJS.ErrnoException);
    throw reason ? new UserError(`${path}: ${reason}`) : fileError(error, `${path} cannot be read`);
  }
}
