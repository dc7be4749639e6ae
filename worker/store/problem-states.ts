// What an admin has said of a problem. This is in the directory, and holds no captured text.
import { modify, selectAll, type Store } from "./store.ts";

export interface ProblemState {
  status: "muted" | "resolved";
  changed_at: number;
}

/** By problem id. A problem that is absent is open. */
export async function problemStates({ directory, project }: Store): Promise<Map<string, ProblemState>> {
  const sql = "SELECT * FROM problem_states WHERE project = :project";
  const rows = await selectAll<ProblemState & { problem: string }>(directory, sql, { project });
  return new Map(rows.map((row) => [row.problem, row]));
}

export async function setProblemState(
  { directory, project }: Store,
  problem: string,
  status: ProblemState["status"] | "open",
): Promise<void> {
  const sql =
    status === "open"
      ? "DELETE FROM problem_states WHERE project = :project AND problem = :problem"
      : "INSERT OR REPLACE INTO problem_states (project, problem, status, changed_at) VALUES (:project, :problem, :status, :now)";
  await modify(directory, sql, { project, problem, status, now: Date.now() });
}
