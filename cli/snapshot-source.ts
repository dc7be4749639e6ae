// A snapshot that is named on the command line: a file, or `trace:NAME` for a stored run.
import { fingerprint, readSnapshot } from "../sdk/src/core/snapshot/normalize.ts";
import { InvalidSnapshot, type Snapshot } from "../sdk/src/core/snapshot/types.ts";
import { Api, type Arguments, type Connection } from "./api/client.ts";
import { readAll } from "./api/pages.ts";
import type { NormalizedTrace } from "./api/results.ts";
import { findTrace } from "./api/trace-name.ts";
import { readJsonFile } from "./files.ts";
import { note } from "./output/present.ts";
import { UserError } from "./terminal.ts";

const STORED = "trace:";
export const SOURCE = `a file, or ${STORED}NAME for a stored run`;

export const isStored = (source: string): boolean => source.startsWith(STORED);

/** Runs the snapshot library, whose complaints are the user's to fix. */
export function withSnapshots<Result>(work: () => Result, Failure = UserError): Result {
  try {
    return work();
  } catch (error) {
    throw error instanceof InvalidSnapshot ? new Failure(error.message.replace("failOn", "--fail-on")) : error;
  }
}

/** As it is written, since the order of a result's keys decides agentsnap's hash of it. */
export function snapshotFile(path: string): unknown {
  const value = readJsonFile(path);
  withSnapshots(() => readSnapshot(value, path));
  return value;
}

/** The argument that gives `source` to the service as its `name`. */
export async function sourceArgument(api: Api, name: string, source: string): Promise<Arguments> {
  if (!isStored(source)) return { [name]: snapshotFile(source) };
  return { [`${name}_id`]: (await findTrace(api, source.slice(STORED.length))).trace_id };
}

export async function loadSnapshot(connection: Connection, source: string): Promise<Snapshot> {
  if (!isStored(source)) return readSnapshot(snapshotFile(source), source);
  const api = new Api(connection);
  const query = { path: "/snapshots/normalize", args: await sourceArgument(api, "trace", source) };
  const { normalized, hash, notes = [] } = await readAll<NormalizedTrace>(api, query, "normalized.tools");
  if (fingerprint(normalized) !== hash)
    throw new UserError(
      `${source} holds a value too large for the service to give whole, so its snapshot would be wrong.`,
    );
  for (const text of notes) note(text);
  return readSnapshot(normalized, source);
}
