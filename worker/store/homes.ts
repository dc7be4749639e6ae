// Finds the database that holds a trace, with no central record of where each one is.
//
// For each number of databases that a project has had, a hash of a trace's id gives the trace a home. A new trace is made
// in its newest home, and only once none of the older ones has it. So a trace is always in one of its homes, or else one of
// them was nearly full, and says where it forwarded the trace.
import { ServiceError } from "../errors.ts";
import { sha256 } from "../text.ts";
import { forRows, statement, type Statement } from "./statement.ts";
import { execute, type ProjectDatabase, type Store } from "./store.ts";

/**
 * What replaces the id of an erased trace. An id can itself be personal data, so only its hash is kept. No real id
 * starts with a control character, so the two cannot collide.
 */
export const tombstoneOf = (traceId: string): string => `\u0001${sha256(traceId)}`;

/** A number that is spread evenly over trace ids. It decides where stored traces are, so it must never change. */
export const hashOf = (traceId: string): number => Number.parseInt(sha256(traceId).slice(0, 8), 16);

/** The indexes of a trace's homes, the newest first. */
export const homesOf = ({ spread }: Store, traceId: string): number[] => [
  ...new Set(spread.toReversed().map((count) => hashOf(traceId) % count)),
];

/** The row of `upkeep` in which a database notes the largest spread that it has heard of. */
export const fenceOf = (project: string): string => `spread ${project}`;

/**
 * From here on, the database makes no trace for a request that knows of fewer databases. Such a request would take an
 * older home for the newest, and could make a trace there just after another request had found it absent.
 */
const raiseFence = ({ project, databases }: Store): Statement =>
  statement(
    `INSERT INTO upkeep (name, value) VALUES (:fence, :count) ON CONFLICT DO UPDATE SET value = :count WHERE value < :count`,
    { fence: fenceOf(project), count: databases.length },
  );

const FIND_TRACES = `SELECT j.value ->> 'id' AS id, NULL AS forwarded_to FROM json_each(:rows) j WHERE EXISTS (
  SELECT 1 FROM traces WHERE project = :project AND trace_id IN (j.value ->> 'id', j.value ->> 'tombstone'))`;
const FIND_FORWARDS = `SELECT j.value ->> 'id' AS id, f.database AS forwarded_to FROM json_each(:rows) j
  CROSS JOIN forwards f ON f.project = :project AND f.tombstone = j.value ->> 'tombstone'`;

export interface Holder {
  /** The index of the database that has the trace or its tombstone, or to which it was forwarded. */
  database: number;
  isForwarded: boolean;
}

export interface Search {
  holders: Map<string, Holder>;
  /** The size in bytes of each database that was asked, by its index. */
  sizes: Map<number, number>;
}

async function askHome(
  store: Store,
  home: ProjectDatabase,
  traceIds: string[],
  first: Statement[],
  search: Search,
): Promise<void> {
  const rows = traceIds.map((id) => ({ id, tombstone: tombstoneOf(id) }));
  const lookups = [FIND_TRACES, FIND_FORWARDS].flatMap((sql) => forRows(sql, rows, { project: store.project }));
  const results = await execute(home, [...first, ...lookups]);
  const found = results.flatMap((result) => result.results) as { id: string; forwarded_to: number | null }[];
  for (const { id, forwarded_to: target } of found) {
    search.holders.set(id, { database: target ?? home.index, isForwarded: target !== null });
  }
  search.sizes.set(home.index, results[0]?.meta.size_after ?? 0);
}

/**
 * Looks for each trace in its homes. If one that is down may hold a trace which no other does, this throws its error.
 * `mayCreate` says that the caller will make the traces that are not found.
 */
export async function findHolders(store: Store, traceIds: string[], { mayCreate = false } = {}): Promise<Search> {
  const search: Search = { holders: new Map(), sizes: new Map() };
  const failures = new Map<string, unknown>();

  async function askHomes(pick: (homes: number[]) => number[], first: Statement[]): Promise<void> {
    const wanted = traceIds.filter((id) => !search.holders.has(id));
    const questions = wanted.flatMap((id) => pick(homesOf(store, id)).map((home) => ({ id, home })));
    const asking = [...Map.groupBy(questions, ({ home }) => home)].map(async ([home, ofHome]) => {
      const ids = ofHome.map(({ id }) => id);
      await askHome(store, store.databases[home]!, ids, first, search).catch((error: unknown) => {
        for (const id of ids) failures.set(id, error);
      });
    });
    await Promise.all(asking);
  }
  // Most traces are in their newest home. Asking it first keeps their posts away from the older databases.
  await askHomes((homes) => homes.slice(0, 1), []);
  await askHomes((homes) => homes.slice(1), mayCreate ? [raiseFence(store)] : []);

  for (const [id, error] of failures) if (!search.holders.has(id)) throw error;
  // A later request, which knew of more databases, can have forwarded a trace to one of those.
  if (search.holders.values().some(({ database }) => database >= store.databases.length)) {
    throw new ServiceError("unavailable", "Databases are being added to the project. Try again.");
  }
  return search;
}

/** By trace id, the database that has each trace or its tombstone, if any does. It may turn out to have neither. */
export async function holdersOf(store: Store, traceIds: string[]): Promise<Map<string, ProjectDatabase>> {
  const { databases } = store;
  if (databases.length === 1) return new Map(traceIds.map((id) => [id, databases[0]!]));
  const { holders } = await findHolders(store, traceIds);
  return new Map([...holders].map(([id, { database }]) => [id, databases[database]!]));
}

export const holderOf = async (store: Store, traceId: string): Promise<ProjectDatabase | undefined> =>
  (await holdersOf(store, [traceId])).get(traceId);
