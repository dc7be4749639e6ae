// A snapshot that is named on the command line: a file, or `trace:NAME` for a stored run.
import { fingerprint, readSnapshot } from "../sdk/src/core/snapshot/normalize.ts";
import { InvalidSnapshot, type Snapshot } from "../sdk/src/core/snapshot/types.ts";
import { Api, type Connection } from "./api/client.ts";
import { ask } from "./api/ask.ts";
import { findTraceId } from "./api/trace-name.ts";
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
    throw error instanceof InvalidSnapshot ? new Failure(error.message) : error;
  }
}

/** The file's JSON, checked but not normalized: agentsnap's hash of a result depends on the order of its keys. */
export function snapshotFile(path: string): unknown {
  const value = readJsonFile(path);
  withSnapshots(() => readSnapshot(value, path));
  return value;
}

/** A query takes a snapshot in one argument, or the id of a stored run in another. `exact` takes no start of an id. */
export async function resolveSource(
  api: Api,
  source: string,
  exact = false,
): Promise<{ snapshot?: unknown; traceId?: string }> {
  if (!isStored(source)) return { snapshot: snapshotFile(source) };
  const name = source.slice(STORED.length);
  return { traceId: exact ? name : await findTraceId(api, name) };
}

export async function loadSnapshot(connection: Connection, source: string): Promise<Snapshot> {
  if (!isStored(source)) return readSnapshot(snapshotFile(source), source);
  const api = new Api(connection);
  const { traceId } = await resolveSource(api, source);
  const { normalized, hash, notes = [] } = await ask(api, "normalize_trace", { trace_id: traceId });
  if (fingerprint(normalized) !== hash)
    throw new UserError(
      `${source} holds a value too large for the service to give whole, so its snapshot would be wrong.`,
    );
  for (const text of notes) note(text);
  return readSnapshot(normalized, source);
}
