import { execute, type Store } from "./store.ts";
import { VISIBLE } from "./traces.ts";

export interface ProjectUsage {
  traces: number;
  steps: number;
  request_bytes: number;
  stored_bytes: number;
}

/** What a project holds, and the size of the whole database that it is in. */
export async function usageOf(store: Store): Promise<[ProjectUsage, databaseBytes: number]> {
  const [result] = await execute(store, [
    [
      `SELECT count(*) AS traces, total(step_count) AS steps, total(request_bytes) AS request_bytes, total(stored_bytes) AS stored_bytes
       FROM traces t WHERE project = ? AND ${VISIBLE}`,
      store.project,
    ],
  ]);
  return [result!.results[0] as ProjectUsage, result!.meta.size_after];
}
