import { statement } from "./statement.ts";
import { type Database, execute, type ProjectDatabase } from "./store.ts";
import { VISIBLE } from "./traces.ts";

export interface ProjectUsage {
  traces: number;
  steps: number;
  request_bytes: number;
  stored_bytes: number;
}

/** The size of a whole database in bytes, which D1 gives with every result. */
export async function sizeOf(database: Database): Promise<number> {
  const [result] = await execute(database, [statement("SELECT 1 FROM upkeep LIMIT 0")]);
  return result?.meta.size_after ?? 0;
}

/** What a project holds in one database, and the size of that whole database. */
export async function usageOf(database: ProjectDatabase): Promise<{ usage: ProjectUsage; databaseBytes: number }> {
  const [result] = await execute(database, [
    statement(
      `SELECT count(*) AS traces, total(step_count) AS steps, total(request_bytes) AS request_bytes, total(stored_bytes) AS stored_bytes
       FROM traces t WHERE project = :project AND ${VISIBLE}`,
      { project: database.project },
    ),
  ]);
  if (!result) throw new Error("D1 gave no result for a statement.");
  return { usage: result.results[0] as ProjectUsage, databaseBytes: result.meta.size_after };
}
