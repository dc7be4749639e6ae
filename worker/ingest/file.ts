// Stores what a reader made of a file.
import type { BatchReply } from "../../sdk/src/core/wire.ts";
import { LIMITS } from "../limits.ts";
import type { Store } from "../store/store.ts";
import { ingestBatch } from "./batch.ts";
import { type ImportFile, readImport } from "./readers/index.ts";
import type { Post } from "./readers/types.ts";

export interface ImportReply extends BatchReply {
  format: ImportFile["format"];
  trace_ids: string[];
  warnings: string[];
}

/** Each rejection's `path` is the record's origin. */
export async function ingestPosts(store: Store, posts: Post[]): Promise<Required<BatchReply>> {
  const total: Required<BatchReply> = { accepted: 0, rejected: [], warnings: [] };
  for (const { batch, origins } of posts) {
    const { accepted, rejected, warnings = [] } = await ingestBatch(store, batch);
    total.accepted += accepted;
    total.rejected.push(...rejected.map((each) => ({ ...each, path: origins.get(each.path) ?? each.path })));
    total.warnings = [...new Set([...total.warnings, ...warnings])];
  }
  return total;
}

/** Stores the body of a `POST /v1/import`. */
export async function ingestFile(store: Store, text: string): Promise<ImportReply> {
  const { format, posts, traceIds, rejected: unreadable, warnings } = readImport(text, undefined, LIMITS.postItems);
  const stored = await ingestPosts(store, posts);
  return {
    format,
    trace_ids: traceIds,
    accepted: stored.accepted,
    rejected: [...unreadable, ...stored.rejected],
    warnings: [...warnings, ...stored.warnings],
  };
}
