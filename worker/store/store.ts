import type { Reservation } from "../admission.ts";
import type { ModelOverrides } from "../analysis/tokens/pricing.ts";
import { ServiceError } from "../errors.ts";
import { type SqlParameters, type Statement, statement } from "./statement.ts";
import { storageError } from "./storage-errors.ts";

/** Calls made so far in this invocation. Cloudflare limits them, so long work watches these. */
export interface Calls {
  d1: number;
  r2: number;
}

/** What SQL needs. It is one of a project's databases, or the directory of projects, keys and members. */
export interface Database {
  binding: string;
  /** Undefined if this Worker lacks the binding. */
  db: D1Database | undefined;
  calls: Calls;
  /** Set by `withSharedBatches`: statements wait to be sent together with those of other work. */
  joinBatch?(this: void, statements: Statement[]): Promise<D1Result[]>;
}

/** The part of a project that one database holds. */
export interface ProjectDatabase extends Database {
  project: string;
  /** Its place in the store's `databases`. */
  index: number;
}

/** One project's data, for the length of one invocation. */
export interface Store {
  project: string;
  databases: ProjectDatabase[];
  /** The database that holds what is said of the project as a whole. */
  directory: Database;
  /** Each number of databases that the project has had, in ascending order. */
  spread: number[];
  /** The bindings of the databases that failed, and that an answer about the whole project therefore leaves out. */
  unreachable: Set<string>;
  bucket: R2Bucket;
  queue: Queue | undefined;
  calls: Calls;
  /** Reading content adds to this. Whoever reads through the store sees to it that it is released. */
  memory: Reservation;
  /** The project's own prices and context windows. */
  overrides: ModelOverrides;
}

/** The database that holds a trace. */
export const databaseOf = (store: Store, trace: { database: number }): ProjectDatabase =>
  store.databases[trace.database]!;

/** Rows of `packs` and `analysis` have the id `trace * ID_SPAN + n`, so a trace's rows are one range and need no index. */
export const ID_SPAN = 2 ** 20;

/** Runs statements as one transaction, which Cloudflare counts as one query. */
export async function execute(
  { binding, db, calls, joinBatch }: Database,
  statements: Statement[],
): Promise<D1Result[]> {
  if (joinBatch) return joinBatch(statements);
  // While databases are being added, the Worker's earlier version still runs, and lacks them.
  if (!db)
    throw new ServiceError(
      "unavailable",
      `The D1 binding ${binding} is missing. If this lasts, put it back in wrangler.toml.`,
    );
  calls.d1++;
  try {
    return await db.batch(statements.map(({ sql, values }) => db.prepare(sql).bind(...values)));
  } catch (error) {
    throw storageError("D1", error);
  }
}

/** As `execute`, giving each statement's rows. */
export async function transact<Rows extends unknown[][] = unknown[][]>(
  database: Database,
  statements: Statement[],
): Promise<Rows> {
  const results = await execute(database, statements);
  return results.map((result) => result.results) as Rows;
}

/**
 * As `transact`, for statements that have names. They run in the order written. The rows come back under the same names,
 * those of a list of statements joined together. `Rows` declares the ones that the caller reads.
 */
export async function transactNamed<Rows extends Record<string, unknown[]>>(
  database: Database,
  named: Record<keyof Rows, Statement | Statement[]> & Record<string, Statement | Statement[]>,
): Promise<Rows> {
  const groups = Object.entries(named).map(([name, group]) => ({ name, statements: [group].flat() }));
  const results = await transact(
    database,
    groups.flatMap((group) => group.statements),
  );
  const rows: Record<string, unknown[]> = {};
  let start = 0;
  for (const { name, statements } of groups) {
    rows[name] = results.slice(start, start + statements.length).flat();
    start += statements.length;
  }
  return rows as Rows;
}

/** The rows of one SELECT. */
export async function selectAll<Row>(database: Database, sql: string, parameters?: SqlParameters): Promise<Row[]> {
  const [rows] = await transact<[Row[]]>(database, [statement(sql, parameters)]);
  return rows;
}

/** The first row of one SELECT, if it has any. */
export async function selectOne<Row>(
  database: Database,
  sql: string,
  parameters?: SqlParameters,
): Promise<Row | undefined> {
  const [row] = await selectAll<Row>(database, sql, parameters);
  return row;
}

/** Runs one INSERT, UPDATE or DELETE. Returns the rows of its RETURNING clause. */
export async function modify<Row = never>(database: Database, sql: string, parameters?: SqlParameters): Promise<Row[]> {
  const [rows] = await transact<[Row[]]>(database, [statement(sql, parameters)]);
  return rows;
}

export async function withBucket<T>(store: Store, call: (bucket: R2Bucket) => Promise<T>): Promise<T> {
  store.calls.r2++;
  try {
    return await call(store.bucket);
  } catch (error) {
    throw storageError("R2", error);
  }
}
