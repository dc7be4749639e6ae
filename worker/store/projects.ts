import type { ModelOverrides } from "../analysis/tokens/pricing.ts";
import { type Database, select, transact } from "./store.ts";

export interface Project {
  name: string;
  database: string;
  retention_days: number | null;
  /** JSON. */
  models: string;
  created_at: number;
  deleted_at: number | null;
}

export const DEFAULT_PROJECT = { name: "default", database: "DB" };

/** Those that are being deleted too. */
export const allProjects = (directory: Database): Promise<Project[]> =>
  select<Project>(directory, "SELECT * FROM projects ORDER BY name");

export const findProject = async (directory: Database, name: string): Promise<Project | undefined> =>
  (await select<Project>(directory, "SELECT * FROM projects WHERE name = ? AND deleted_at IS NULL", name))[0];

/** Undefined if the name is taken. */
export async function insertProject(
  directory: Database,
  name: string,
  database: string,
  retentionDays: number | null,
): Promise<Project | undefined> {
  const sql =
    "INSERT INTO projects (name, database, retention_days, created_at) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING RETURNING *";
  return (await select<Project>(directory, sql, name, database, retentionDays, Date.now()))[0];
}

export const overridesOf = async (directory: Database, name: string): Promise<ModelOverrides> =>
  JSON.parse((await findProject(directory, name))?.models ?? "{}") as ModelOverrides;

export async function updateProject(directory: Database, { name, retention_days, models }: Project): Promise<void> {
  await select(
    directory,
    "UPDATE projects SET retention_days = ?, models = ? WHERE name = ?",
    retention_days,
    models,
    name,
  );
}

/** Ends all access to a project at once. */
export async function closeProject(directory: Database, name: string): Promise<void> {
  await transact(directory, [
    ["UPDATE projects SET deleted_at = ? WHERE name = ?", Date.now(), name],
    ["DELETE FROM keys WHERE project = ?", name],
    ["DELETE FROM members WHERE project = ?", name],
  ]);
}

export async function removeClosedProject(directory: Database, name: string): Promise<void> {
  await select(directory, "DELETE FROM projects WHERE name = ? AND deleted_at IS NOT NULL", name);
}
