// Turns a file into posts. The readers are the service's own, but only Node can open SQLite.
import { readFile } from "node:fs/promises";
import type { DatabaseSync } from "node:sqlite";
import { buffer } from "node:stream/consumers";
import { fileText } from "../sdk/src/core/file-text.ts";
import { ServiceError } from "../worker/errors.ts";
import { type ImportFile, isSqlite, readImport, readSqliteImport } from "../worker/ingest/readers/index.ts";
import { readError, unzipped } from "./files.ts";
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

function readSqliteFile(path: string): ImportFile<string> {
  if (path === "-") throw new UserError("A SQLite file cannot be read from standard input. Name the file.");
  const database = openDatabase(path);
  try {
    // One snapshot, even of a file that an agent is still writing.
    database.exec("BEGIN");
    return readSqliteImport((sql, ...values) => database.prepare(sql).all(...values), POST_RECORDS);
  } finally {
    database.close();
  }
}

function reasonFor(error: NodeJS.ErrnoException): string | undefined {
  if (error instanceof ServiceError) return error.message;
  return error.code === "ERR_SQLITE_ERROR" ? `It is a SQLite file that cannot be read (${error.message}).` : undefined;
}

export async function readImportFile(path: string): Promise<ImportFile<string>> {
  try {
    const bytes: Uint8Array = await (path === "-" ? buffer(process.stdin) : readFile(path));
    if (isSqlite(bytes)) return readSqliteFile(path);
    const content = unzipped(bytes);
    if (isSqlite(content)) throw new UserError(`${path}: It is a gzipped SQLite file. Unzip it, and name the file.`);
    return readImport(fileText(content), POST_RECORDS);
  } catch (error) {
    const reason = reasonFor(error as NodeJS.ErrnoException);
    throw reason ? new UserError(`${path}: ${reason}`) : readError(error, path);
  }
}
