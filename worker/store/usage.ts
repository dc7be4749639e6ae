import { statement } from "./statement.ts";
import { execute, type Store } from "./store.ts";
import { VISIBLE } from "./traces.ts";

export interface ProjectUsage {
  traces: number;
  steps: number;
  request_bytes: number;
  stored_bytes: number;
}

/** What a project holds, and the size of the whole database that it is in. */
export async function usageOf(store: Store): Promise<{ usage: ProjectUsage; databaseBytes: number }> {
  const [result] = await execute(store, [
    statement(
      `SELECT count(*) AS traces, total(step_count) AS steps, total(request_bytes) AS request_bytes, total(stored_bytes) AS stored_bytes
       FROM traces t WHERE project = :project AND ${VISIBLE}`,
      { project: store.project },
    ),
  ]);
  if (!result) throw new Error("D1 gave no result for a statement.");
  return { usage: result.results[0] as ProjectUsage, databaseBytes: result.meta.size_after };
}
