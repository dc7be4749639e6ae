import { toJson } from "../core/json.ts";
import type { CompactRequest } from "./delta-bases.ts";
import type { Entry } from "./entry.ts";
import { MAX_POST_CHARACTERS, RECORD_OVERHEAD_CHARACTERS } from "./limits.ts";
import { toRecord } from "./serialise.ts";

/** One post to the service. */
export interface Batch {
  json: string;
  /** The entries in order, each under the path that the service would name in a rejection, such as `steps[3]`. */
  entriesByPath: Map<string, Entry>;
}

/**
 * A post of as many of the first entries as fit, and of at least one. An entry that cannot be written as JSON is given
 * to `onBroken` instead. `lastStored` is the latest request that the service has stored.
 */
export async function makeBatch(
  entries: Entry[],
  traceId: string,
  lastStored: CompactRequest | undefined,
  onBroken: (error: unknown, entry: Entry) => void,
): Promise<Batch> {
  const lists: Record<string, string[]> = {};
  const entriesByPath = new Map<string, Entry>();
  let characters = 0;

  for (const entry of entries) {
    try {
      const record = await toRecord(entry, lastStored);
      const json = toJson({ ...record, trace_id: traceId });
      characters += json.length + RECORD_OVERHEAD_CHARACTERS;
      if (characters > MAX_POST_CHARACTERS && entriesByPath.size) break;

      // The service reads a post in order, so a later request in this one can already use this request as its base.
      if (entry.compactRequest) entry.compactRequest.isOnService = !record.request_omitted;
      const list = lists[entry.listName] ?? [];
      entriesByPath.set(`${entry.listName}[${list.length}]`, entry);
      list.push(json);
      lists[entry.listName] = list;
    } catch (error) {
      onBroken(error, entry);
    }
  }

  const members = Object.entries(lists).map(([name, list]) => `"${name}":[${list.join()}]`);
  return { json: `{${members.join()}}`, entriesByPath };
}
