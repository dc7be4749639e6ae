import type { Command } from "commander";
import { byteSize, percent, plural, whole } from "../../worker/numbers.ts";
import { listManaged } from "../api/listing.ts";
import { hanging, type Lines, paint, table } from "../output/layout.ts";
import { present } from "../output/present.ts";
import { queryCommand, type QueryOptions } from "./options.ts";

interface Database {
  binding: string;
  bytes: number;
  limit_bytes: number;
}

/** A project that cannot be read has only its name and an error. */
interface Usage {
  name: string;
  error?: string;
  traces?: number;
  steps?: number;
  request_bytes?: number;
  stored_bytes?: number;
  database?: Database;
  databases?: Database[];
  unreachable_databases?: string[];
  waiting_traces?: number;
  set_aside_traces?: number;
  set_aside_ids?: string[];
  warnings?: string[];
}

function fullness({ database, databases = [], unreachable_databases: unreachable, error = "" }: Usage): string {
  if (!database) return paint("red", error);
  const { binding, bytes: used, limit_bytes: limit } = database;
  const answered = unreachable ? " that answered" : "";
  const among = databases.length > 1 ? ` (the fullest of ${databases.length}${answered})` : "";
  return `${binding}: ${byteSize(used)}, ${percent(used / limit)} of ${byteSize(limit)}${among}`;
}

const optionalSize = (bytes: number | undefined): string | undefined =>
  bytes === undefined ? undefined : byteSize(bytes);

function warningsOf({ name, warnings = [], set_aside_traces: count = 0, set_aside_ids: ids = [] }: Usage): string[] {
  const more = count > ids.length ? ", and more" : "";
  const setAside = `${plural(count, "trace")} set aside, because analysis keeps failing: ${ids.join(", ")}${more}.`;
  return [...warnings, ...(count > 0 ? [setAside] : [])].map((warning) =>
    paint("yellow", hanging(`${name}: `, warning)),
  );
}

function renderUsage({ projects }: { projects: Usage[] }): Lines {
  const warnings = projects.flatMap(warningsOf);
  return [
    table(projects, [
      { title: "project", cell: (project) => project.name },
      { title: "traces", cell: (project) => whole(project.traces), right: true },
      { title: "to analyse", cell: (project) => whole(project.waiting_traces), right: true },
      { title: "steps", cell: (project) => whole(project.steps), right: true },
      { title: "requests", cell: (project) => optionalSize(project.request_bytes), right: true },
      { title: "stored", cell: (project) => optionalSize(project.stored_bytes), right: true },
      { title: "database", cell: fullness },
    ]),
    warnings.length > 0 && ["", warnings],
  ];
}

export function addUsage(program: Command): void {
  queryCommand(program, "usage", "show what each project stores, and what waits for analysis").action(
    async (options: QueryOptions) => {
      const usage = await listManaged<{ projects: Usage[] }>(options, "/usage");
      present(options, usage, renderUsage);
    },
  );
}
