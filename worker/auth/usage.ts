// What each project stores, how full its databases are, and how far behind its analysis is.
import * as z from "zod";
import { databasesOf, type Env } from "../env.ts";
import { ServiceError } from "../errors.ts";
import { LIMITS } from "../limits.ts";
import { percent, plural } from "../numbers.ts";
import { LIST_START } from "../queries/support/period.ts";
import { type Backlog, backlogOf, setAsideIds } from "../store/analysis-chores.ts";
import { askReachable } from "../store/each-database.ts";
import { openGrownStore, sharedDatabaseCount } from "../store/growth.ts";
import { isShared, openStore } from "../store/open.ts";
import { FULL_SHARE } from "../store/placement.ts";
import type { Project } from "../store/projects.ts";
import type { Calls, ProjectDatabase } from "../store/store.ts";
import { type ProjectUsage, usageOf } from "../store/usage.ts";
import type { Caller } from "./identity.ts";
import { managedProjects } from "./projects.ts";

const LISTED_SET_ASIDE = 20;
/** This leaves time to add databases before the emptiest one stops taking new traces. */
const WARNING_SHARE = 0.6;
/** One report takes a few queries of each database of each project, and Cloudflare allows it 1,000. */
const MAX_QUERIES = 950;
const QUERIES_PER_DATABASE = 4;

const databaseSchema = z.object({
  binding: z.string(),
  bytes: z.int(),
  limit_bytes: z.int(),
  percent_full: z.number(),
});

const projectUsageSchema = z.object({
  name: z.string(),
  traces: z.int(),
  steps: z.int(),
  request_bytes: z.int(),
  stored_bytes: z.int(),
  database: databaseSchema.describe("The fullest of its databases."),
  databases: z.array(databaseSchema).describe("Each is the whole database, which other projects may share."),
  unreachable_databases: z.array(z.string()).optional().describe("The figures leave these out."),
  waiting_traces: z.int().describe("Not analysed yet."),
  set_aside_traces: z.int().describe("Their analysis keeps failing, and is tried once a day."),
  set_aside_ids: z.array(z.string()).describe(`The first ${LISTED_SET_ASIDE} of those.`),
  warnings: z.array(z.string()),
});

export const usageSchema = z.object({
  projects: z.array(z.union([projectUsageSchema, z.object({ name: z.string(), error: z.string() })])),
});
type Usage = z.output<typeof usageSchema>;

/** What one database says of a project. */
interface Part extends ProjectUsage, Backlog {
  database: z.output<typeof databaseSchema>;
  setAsideIds: string[];
}

async function readPart(database: ProjectDatabase): Promise<Part> {
  const { usage, databaseBytes: bytes } = await usageOf(database);
  const backlog = await backlogOf(database, { labels: [], since: 0, after: LIST_START });
  const percentFull = Number(((100 * bytes) / LIMITS.databaseBytes).toFixed(2));
  return {
    ...usage,
    ...backlog,
    database: { binding: database.binding, bytes, limit_bytes: LIMITS.databaseBytes, percent_full: percentFull },
    setAsideIds: backlog.setAside > 0 ? await setAsideIds(database, LISTED_SET_ASIDE) : [],
  };
}

function fullnessWarning(project: Project, parts: Part[]): string | undefined {
  const filling = parts.filter(({ database }) => database.bytes >= WARNING_SHARE * database.limit_bytes);
  if (filling.length === 0) return undefined;
  const named = filling.map(
    ({ database }) => `${database.binding} is ${percent(database.bytes / database.limit_bytes)} full`,
  );
  const others = parts.length - filling.length;
  if (others > 0)
    return `${named.join(", ")}. From ${percent(FULL_SHARE)} on, new traces go to the ${plural(others, "database")} with room.`;
  const remedy = isShared(project) ? "Add databases with deploy --databases N, or set" : "Set";
  return `${named.join(", ")}, and a full database refuses every post. ${remedy} a retention period.`;
}

async function usageOfProject(env: Env, project: Project, calls: Calls): Promise<Usage["projects"][number]> {
  const { name } = project;
  if (!databasesOf(env).has(project.database)) return { name, error: `Its D1 binding ${project.database} is missing.` };
  const count = isShared(project) ? Math.max(sharedDatabaseCount(env), openStore(env, project).databases.length) : 1;
  if (calls.d1 + QUERIES_PER_DATABASE * count > MAX_QUERIES) {
    return { name, error: "One report has no room for it. Ask with a key of that project." };
  }
  const { store, obstacle } = await openGrownStore(env, project, calls);
  const parts = await askReachable(store, readPart);
  const sum = (field: keyof ProjectUsage | keyof Backlog): number =>
    parts.reduce((total, part) => total + part[field], 0);
  const databases = parts.map((part) => part.database);
  const unreachable = [...store.unreachable].sort();
  const warnings = [
    fullnessWarning(project, parts),
    unreachable.length > 0 && `The figures leave out a database that did not answer: ${unreachable.join(", ")}.`,
    obstacle && `The databases that were added are not in use yet. ${obstacle}`,
  ];
  return {
    name,
    traces: sum("traces"),
    steps: sum("steps"),
    request_bytes: sum("request_bytes"),
    stored_bytes: sum("stored_bytes"),
    database: databases.reduce((fullest, each) => (each.bytes > fullest.bytes ? each : fullest)),
    databases,
    unreachable_databases: unreachable.length > 0 ? unreachable : undefined,
    waiting_traces: sum("waiting"),
    set_aside_traces: sum("setAside"),
    set_aside_ids: parts.flatMap((part) => part.setAsideIds).slice(0, LISTED_SET_ASIDE),
    warnings: warnings.filter((warning) => typeof warning === "string"),
  };
}

export async function reportUsage(env: Env, caller: Caller): Promise<Usage> {
  const calls = { d1: 0, r2: 0 };
  const projects: Usage["projects"] = [];
  for (const project of await managedProjects(env, caller)) {
    const usage = await usageOfProject(env, project, calls).catch((error: unknown) => {
      // A project's own database being down must not hide the other projects.
      if (isShared(project) || !(error instanceof ServiceError)) throw error;
      return { name: project.name, error: `Its database ${project.database} did not answer. ${error.message}` };
    });
    projects.push(usage);
  }
  return { projects };
}
