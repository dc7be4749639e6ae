import { statement } from "./statement.ts";
import { type Database, modify, selectAll, selectOne, transact } from "./store.ts";

/** What opening a project's store takes. */
export interface ProjectSettings {
  name: string;
  database: string;
  /** Each number of databases that it has been spread over, as JSON. */
  spread: string;
  /** Its own prices and context windows, as JSON. */
  models: string;
}

export interface Project extends ProjectSettings {
  retention_days: number | null;
  created_at: number;
  deleted_at: number | null;
  has_alerts: 0 | 1;
}

export const DEFAULT_PROJECT = "default";

/** Includes those that are being deleted. */
export const allProjects = (directory: Database): Promise<Project[]> =>
  selectAll<Project>(directory, "SELECT * FROM projects ORDER BY name");

export const findProject = (directory: Database, name: string): Promise<Project | undefined> =>
  selectOne<Project>(directory, "SELECT * FROM projects WHERE name = :name AND deleted_at IS NULL", { name });

/** Undefined if the name is taken. */
export async function insertProject(
  directory: Database,
  name: string,
  database: string,
  retentionDays: number | null,
): Promise<Project | undefined> {
  const sql = `INSERT INTO projects (name, database, retention_days, created_at)
    VALUES (:name, :database, :retentionDays, :now) ON CONFLICT DO NOTHING RETURNING *`;
  const [project] = await modify<Project>(directory, sql, { name, database, retentionDays, now: Date.now() });
  return project;
}

/** Sets a project's spread, unless another request has changed it first. Gives the one that it then has. */
export async function recordSpread(directory: Database, project: ProjectSettings, spread: string): Promise<string> {
  const parameters = { name: project.name, before: project.spread, spread };
  const [, [row]] = await transact<[never[], { spread: string }[]]>(directory, [
    statement("UPDATE projects SET spread = :spread WHERE name = :name AND spread = :before", parameters),
    statement("SELECT spread FROM projects WHERE name = :name", parameters),
  ]);
  return row?.spread ?? project.spread;
}

export async function updateProject(directory: Database, { name, retention_days, models }: Project): Promise<void> {
  await modify(directory, "UPDATE projects SET retention_days = :retention_days, models = :models WHERE name = :name", {
    retention_days,
    models,
    name,
  });
}

/** Ends all access to a project at once. */
export async function closeProject(directory: Database, name: string): Promise<void> {
  await transact(directory, [
    statement("UPDATE projects SET deleted_at = :now, has_alerts = 0 WHERE name = :name", { now: Date.now(), name }),
    statement("DELETE FROM keys WHERE project = :name", { name }),
    statement("DELETE FROM problem_states WHERE project = :name", { name }),
    statement("DELETE FROM alert_events WHERE alert IN (SELECT id FROM alerts WHERE project = :name)", { name }),
    statement("DELETE FROM alerts WHERE project = :name", { name }),
    statement("DELETE FROM members WHERE project = :name", { name }),
  ]);
}

export async function removeClosedProject(directory: Database, name: string): Promise<void> {
  await modify(directory, "DELETE FROM projects WHERE name = :name AND deleted_at IS NOT NULL", { name });
}
