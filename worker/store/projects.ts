import type { ModelOverrides } from "../analysis/tokens/pricing.ts";
import { statement } from "./statement.ts";
import { type Database, modify, selectAll, selectOne, transact } from "./store.ts";

export interface Project {
  name: string;
  database: string;
  retention_days: number | null;
  /** Its own prices and context windows, as JSON. */
  models: string;
  created_at: number;
  deleted_at: number | null;
}

export const DEFAULT_PROJECT = { name: "default", database: "DB" };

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

export async function overridesOf(directory: Database, name: string): Promise<ModelOverrides> {
  const project = await findProject(directory, name);
  return JSON.parse(project?.models ?? "{}") as ModelOverrides;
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
    statement("UPDATE projects SET deleted_at = :now WHERE name = :name", { now: Date.now(), name }),
    statement("DELETE FROM keys WHERE project = :name", { name }),
    statement("DELETE FROM members WHERE project = :name", { name }),
  ]);
}

export async function removeClosedProject(directory: Database, name: string): Promise<void> {
  await modify(directory, "DELETE FROM projects WHERE name = :name AND deleted_at IS NOT NULL", { name });
}
