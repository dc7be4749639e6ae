// Decides which database takes the records of each trace in a post. homes.ts has the scheme.
import { LRUCache } from "lru-cache";
import { LIMITS } from "../limits.ts";
import { fenceOf, findHolders, hashOf, homesOf, tombstoneOf } from "./homes.ts";
import { forRows, type SqlParameters } from "./statement.ts";
import { type ProjectDatabase, type Store, transactNamed } from "./store.ts";
import { sizeOf } from "./usage.ts";

export interface Placement {
  database: ProjectDatabase;
  /**
   * Whether the trace may be made there if it is absent. In its newest home that depends on `MAY_CREATE_AT_HOME`. One that
   * was found and has expired since is placed again.
   */
  creation: "at_home" | "forwarded" | "never";
}

/** A database that is this full takes no new traces, which leaves room for its own to grow. */
export const FULL_SHARE = 0.8;

const isNearlyFull = (bytes: number): boolean => bytes >= FULL_SHARE * LIMITS.databaseBytes;

/** SQL for whether the trace in the JSON row `j` may be made or forwarded here. It takes `homeParameters`. */
export const MAY_CREATE_AT_HOME = `coalesce((SELECT u.value FROM upkeep u WHERE name = :fence), 0) <= :databaseCount
  AND NOT EXISTS (SELECT 1 FROM forwards f WHERE f.project = :project AND f.tombstone = j.value ->> 'tombstone')`;

export const homeParameters = ({ project, databases }: Store): SqlParameters => ({
  project,
  fence: fenceOf(project),
  databaseCount: databases.length,
});

/** By binding. Without this, each trace that is forwarded would ask every database for its size. */
const recentSizes = new LRUCache<string, number>({ max: LIMITS.databases, ttl: 10_000, ttlResolution: 0 });

async function hasRoom(database: ProjectDatabase): Promise<boolean> {
  // One that is down is treated as full.
  const bytes = recentSizes.get(database.binding) ?? (await sizeOf(database).catch(() => Infinity));
  if (!recentSizes.has(database.binding)) recentSizes.set(database.binding, bytes);
  return !isNearlyFull(bytes);
}

async function databasesWithRoom({ databases }: Store): Promise<ProjectDatabase[]> {
  const answers = await Promise.all(databases.map(hasRoom));
  return databases.filter(({ index }) => answers[index]);
}

const FORWARD = `INSERT INTO forwards (project, tombstone, database)
  SELECT :project, j.value ->> 'tombstone', j.value ->> 'target' FROM json_each(:rows) j
  WHERE ${MAY_CREATE_AT_HOME} AND NOT EXISTS (
    SELECT 1 FROM traces WHERE project = :project AND trace_id IN (j.value ->> 'id', j.value ->> 'tombstone'))
  RETURNING tombstone`;

/** Notes in a full home where its new traces go. Gives those that no other post has placed meanwhile. */
async function forward(
  store: Store,
  home: ProjectDatabase,
  traceIds: string[],
  targets: ProjectDatabase[],
): Promise<Map<string, ProjectDatabase>> {
  // The traces of one home have the same remainder, so the target goes by what is left of the hash.
  const targetOf = (id: string): ProjectDatabase =>
    targets[Math.floor(hashOf(id) / store.databases.length) % targets.length]!;
  const rows = traceIds.map((id) => ({ id, tombstone: tombstoneOf(id), target: targetOf(id).index }));
  const { inserted } = await transactNamed<{ inserted: { tombstone: string }[] }>(home, {
    inserted: forRows(FORWARD, rows, homeParameters(store)),
  });
  const forwarded = new Set(inserted.map(({ tombstone }) => tombstone));
  return new Map(rows.filter(({ tombstone }) => forwarded.has(tombstone)).map(({ id }) => [id, targetOf(id)]));
}

async function placeNew(
  store: Store,
  home: ProjectDatabase,
  bytes: number,
  traceIds: string[],
): Promise<[string, Placement][]> {
  if (isNearlyFull(bytes)) recentSizes.set(home.binding, bytes);
  const targets = isNearlyFull(bytes) ? await databasesWithRoom(store) : [];
  // If no other has room either, the home takes them. Refusing them would lose them sooner.
  if (targets.length === 0) return traceIds.map((id) => [id, { database: home, creation: "at_home" }]);
  const forwarded = await forward(store, home, traceIds, targets);
  return traceIds.map((id) => {
    const target = forwarded.get(id);
    return [id, target ? { database: target, creation: "forwarded" } : { database: home, creation: "never" }];
  });
}

/** By trace id. Throws if a database that may hold one of them is down, since making it elsewhere would split it. */
export async function placeTraces(store: Store, traceIds: string[]): Promise<Map<string, Placement>> {
  const { databases } = store;
  if (databases.length === 1)
    return new Map(traceIds.map((id) => [id, { database: databases[0]!, creation: "at_home" }]));

  const { holders, sizes } = await findHolders(store, traceIds, { mayCreate: true });
  const placements = new Map<string, Placement>();
  for (const [id, { database, isForwarded }] of holders) {
    placements.set(id, { database: databases[database]!, creation: isForwarded ? "forwarded" : "never" });
  }
  const newByHome = Map.groupBy(
    traceIds.filter((id) => !holders.has(id)),
    (id) => homesOf(store, id)[0]!,
  );
  const placing = [...newByHome].map(([home, ids]) => placeNew(store, databases[home]!, sizes.get(home) ?? 0, ids));
  return new Map([...placements, ...(await Promise.all(placing)).flat()]);
}
