import type { Entry } from "./entry.ts";
import { MAX_POST_CHARACTERS, RECORD_OVERHEAD_CHARACTERS } from "./limits.ts";
import type { Queue } from "./queue.ts";
import { serialise } from "./serialise.ts";

/** One post to the service. */
export interface Batch {
  json: string;
  /** The entries in order, each under the path that the service would name in a rejection, such as `steps[3]`. */
  entriesByPath: Map<string, Entry>;
}

/** Takes as many entries from the front of the queue as fit in one post, and always at least one. */
export async function takeBatch(queue: Queue, traceId: string): Promise<Batch> {
  const lists: Record<string, string[]> = {};
  const entriesByPath = new Map<string, Entry>();
  let characters = 0;

  while (queue.waitingEntries[0]) {
    const entry = queue.waitingEntries[0];
    entry.wireFields.trace_id = traceId;
    queue.compactEntry(entry);
    const json = await serialise(entry);
    characters += json.length + RECORD_OVERHEAD_CHARACTERS;
    if (characters > MAX_POST_CHARACTERS && entriesByPath.size) break;

    queue.waitingEntries.shift();
    // The service reads a post in order, so a later request in this one can already use this request as its base.
    if (entry.compactRequest) entry.compactRequest.isOnService = !entry.omissionReason;
    const list = lists[entry.listName] ?? [];
    entriesByPath.set(`${entry.listName}[${list.length}]`, entry);
    list.push(json);
    lists[entry.listName] = list;
  }

  const members = Object.entries(lists).map(([name, list]) => `"${name}":[${list.join()}]`);
  return { json: `{${members.join()}}`, entriesByPath };
}
