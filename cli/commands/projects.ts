import type { Command } from "commander";
import { plural } from "../../worker/numbers.ts";
import { Api, route } from "../api/client.ts";
import { listManaged } from "../api/listing.ts";
import { readJsonFile } from "../files.ts";
import { type Lines, table } from "../output/layout.ts";
import { present } from "../output/present.ts";
import { time } from "../output/values.ts";
import { UsageError } from "../terminal.ts";
import { filled, positive, queryCommand, type QueryOptions } from "./options.ts";

interface Project {
  name: string;
  database: string;
  retention_days: number | null;
  models: Record<string, unknown>;
  created_at: string;
}

interface Settings extends QueryOptions {
  database?: string;
  retentionDays?: number | "forever";
  models?: string;
}

const RETENTION = [
  "--retention-days <days>",
  'erase each trace this long after its last activity, or keep it "forever"',
  (text: string): number | "forever" => (text === "forever" ? text : positive(text)),
] as const;

const retention = ({ retentionDays: days }: Settings): number | null | undefined => (days === "forever" ? null : days);

/** These commands take their project as an argument. The one in CTXTRAIL_PROJECT has no part in them, and may not exist. */
const projectsApi = (options: QueryOptions): Api => new Api(options, { ignoreProject: true });

const renderProjects = (projects: Project[]): Lines =>
  table(projects, [
    { title: "project", cell: (project) => project.name },
    { title: "database", cell: (project) => project.database },
    { title: "keeps traces", cell: ({ retention_days: days }) => (days === null ? "forever" : plural(days, "day")) },
    { title: "created", cell: ({ created_at: at }) => (Date.parse(at) > 0 ? time(at) : "") },
    { title: "own prices", cell: (project) => Object.keys(project.models).join(", ") },
  ]);

export function addProjects(program: Command): void {
  const projects = program.command("projects").description("list, create, change and delete projects");

  queryCommand(projects, "list", "list the projects that you manage", true).action(async (options: QueryOptions) => {
    const result = await listManaged<{ projects: Project[] }>(options, "/projects");
    present(options, result, (shown) => renderProjects(shown.projects));
  });

  queryCommand(projects, "create", "make a project, with the owner's key")
    .argument("<name>")
    .option("--database <binding>", "the D1 binding that holds its traces (default: DB)")
    .option(...RETENTION)
    .action(async (name: string, options: Settings) => {
      const body = { name, database: options.database, retention_days: retention(options) };
      const made = await projectsApi(options).json<Project>("/projects", { method: "POST", body });
      present(options, made, (project) => `Created the project ${project.name}.`);
    });

  queryCommand(projects, "update", "set a project's retention or prices")
    .argument("<name>", "", filled)
    .option(...RETENTION)
    .option("--models <file>", "JSON with the project's own prices and windows, by model")
    .action(async (name: string, options: Settings) => {
      if (options.retentionDays === undefined && options.models === undefined)
        throw new UsageError("Give --retention-days or --models.");
      const models = options.models === undefined ? undefined : readJsonFile(options.models);
      const body = { retention_days: retention(options), models };
      const changed = await projectsApi(options).json<Project>(route`/projects/${name}`, { method: "PATCH", body });
      present(options, changed, (project) => renderProjects([project]));
    });

  queryCommand(projects, "delete", "delete a project with its keys and members, with the owner's key")
    .argument("<name>", "", filled)
    .option("--erase", "erase its traces too; without this it must have none")
    .action(async (name: string, options: QueryOptions & { erase?: boolean }) => {
      const call = { method: "DELETE", query: { erase: options.erase } } as const;
      const result = await projectsApi(options).json<{ name: string; complete: boolean }>(
        route`/projects/${name}`,
        call,
      );
      present(options, result, (deleted) => [
        `Deleted the project ${deleted.name}.`,
        !deleted.complete && "Its traces are unreadable now, and the service is still deleting them.",
      ]);
    });
}
